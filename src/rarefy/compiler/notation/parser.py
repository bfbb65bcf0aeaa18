"""Reads index notation. Python's parser gives the tree, which is never run as code."""

from __future__ import annotations

import ast
import math
import warnings
from collections.abc import Iterator

from rarefy.base import limits
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.implicit_sums import AmbiguousSum, with_explicit_sums
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.promotion import arity
from rarefy.compiler.algebra.syntax import Apply, Literal, Node, Ref, Statement, Subscript
from rarefy.compiler.algebra.translate import REDUCTIONS

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power"},
    **{ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"},
    **{ast.LShift: "left_shift", ast.RShift: "right_shift"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal"},
    **{ast.Gt: "greater", ast.GtE: "greater_equal"},
}
_CONSTANTS = {"inf": math.inf, "nan": math.nan}
_ADVICE: dict[type, str] = {
    ast.BoolOp: "write & and | in place of `and` and `or`",
    ast.IfExp: "write where(condition, a, b) in place of `if` and `else`",
    ast.Attribute: "a function has a plain name, such as exp; transpose by swapping subscripts",
    ast.MatMult: "write a product with its indices, as in A[i,j] * x[j], in place of @",
    ast.Not: "write ~ or logical_not in place of `not`",
}
_INTEGER_BITS = 1000  # so that any integer in the source can become a float


def parse(source: str) -> syntax.Program:
    if not isinstance(source, str):
        raise KindError(f"a kernel's source is a string, not {type(source).__name__}")
    if len(source) > limits.SOURCE_LENGTH:
        raise InvalidError(
            f"the source has {len(source)} characters; the limit is {limits.SOURCE_LENGTH}"
        )
    reader = _Reader([line.strip() for line in source.splitlines()])
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse("\n".join(reader.lines)).body
    except SyntaxError as error:
        raise reader.error_at(error.msg, error.lineno or 1, (error.offset or 1) - 1, 1) from None
    except (RecursionError, MemoryError):
        raise InvalidError(f"the source nests more than {limits.NESTING} deep") from None
    except ValueError as error:
        raise InvalidError(f"cannot read the source: {error}") from None
    if not 0 < len(statements) <= limits.STATEMENTS:
        raise InvalidError(
            f"a kernel has from 1 to {limits.STATEMENTS} statements, "
            f"such as y[i] = A[i,j] * x[j], not {len(statements)}"
        )
    return tuple(map(reader.statement, statements))


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.indices: set[str] = set()

    def error_at(self, message: str, line: int, column: int, width: int) -> InvalidError:
        text = self.lines[min(line, len(self.lines)) - 1]
        start = max(column - 60, 0)
        place = f" on line {line}" if len(self.lines) > 1 else ""
        caret = " " * (column - start) + "^" * max(min(width, 60), 1)
        return InvalidError(f"{message}{place}:\n    {text[start : column + 60]}\n    {caret}")

    def error(self, message: str, node: ast.expr | ast.stmt) -> InvalidError:
        line = self.lines[node.lineno - 1].encode()  # offsets count bytes
        end = node.end_col_offset if node.end_lineno == node.lineno else len(line)
        column, width = (
            len(line[: node.col_offset].decode()),
            len(line[node.col_offset : end].decode()),
        )
        return self.error_at(message, node.lineno, column, width)

    def statement(self, node: ast.stmt) -> Statement:
        match node:
            case ast.Assign(targets=[target]):
                update = None
            case ast.AugAssign(target=target, op=ast.Add() | ast.Mult() as op):
                update = _OPERATORS[type(op)]
            case _:
                raise self.error(
                    "a statement is Result[indices] = expression, or uses += or *=", node
                )
        self.indices = set(self._index_names(node))
        if len(self.indices) > limits.INDICES:
            raise self.error(f"a statement has at most {limits.INDICES} indices", node)
        if sum(isinstance(part, ast.Subscript) for part in ast.walk(node.value)) > limits.ACCESSES:
            raise self.error(
                f"a statement has at most {limits.ACCESSES} subscripted operands", node
            )
        result = self._expression(target, 0)
        indices = (
            tuple(s.bare or "" for s in result.subscripts) if isinstance(result, Ref) else ("",)
        )
        if not isinstance(result, Ref) or not all(indices) or len(set(indices)) < len(indices):
            raise self.error("the left side is a name with distinct, plain indices", target)
        if len(indices) > limits.RANK:
            raise self.error(f"a tensor has at most {limits.RANK} dimensions", target)
        try:
            body = with_explicit_sums(self._expression(node.value, 0), indices)
        except AmbiguousSum as ambiguous:
            forms = (f"    {result} = {spell(form)}" for form in ambiguous.forms)
            raise InvalidError(
                f"it is ambiguous where to sum over {ambiguous.index}. Write one of:\n"
                + "\n".join(forms)
            ) from None
        return Statement(result.name, indices, body, update)

    def _index_names(self, statement: ast.stmt) -> Iterator[str]:
        for node in ast.walk(statement):
            holders: list[ast.expr] = []
            if isinstance(node, ast.Subscript):
                holders = [node.slice]
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in REDUCTIONS:
                holders = [arg for arg in node.args[1:] if isinstance(arg, ast.Name)]
            yield from (
                n.id for holder in holders for n in ast.walk(holder) if isinstance(n, ast.Name)
            )

    def _expression(self, node: ast.expr, depth: int) -> Node:
        if depth > limits.NESTING:
            raise self.error(f"the expression nests more than {limits.NESTING} deep", node)

        def parts(*nodes: ast.expr) -> tuple[Node, ...]:
            return tuple(self._expression(part, depth + 1) for part in nodes)

        match node:
            case ast.Constant(value=int() | float() | complex() as value):
                return self._number(value, node)
            case ast.Name(id=name):
                if name in self.indices:
                    return syntax.IndexValue(Affine.of(name))
                return Literal(_CONSTANTS[name]) if name in _CONSTANTS else Ref(name)
            case ast.Subscript(value=ast.Name(id=name), slice=inside):
                if name in self.indices:
                    raise self.error(
                        f"{name} is used both as a tensor and inside a subscript", node
                    )
                items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return Ref(name, tuple(self._subscript(item, depth + 1) for item in items))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                return self._number(-value, node)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return self._arithmetic(_OPERATORS[type(op)], parts(left, right), node)
            case ast.UnaryOp(op=unary, operand=operand) if type(unary) in _OPERATORS:
                return self._arithmetic(_OPERATORS[type(unary)], parts(operand), node)
            case ast.Compare(left=left, ops=[test], comparators=[right]) if (
                type(test) in _OPERATORS
            ):
                return Apply(_OPERATORS[type(test)], parts(left, right))
            case ast.Compare(ops=[_, _, *_]):
                raise self.error("write (a < b) & (b < c) in place of a chain of comparisons", node)
            case ast.Call(func=ast.Name(id=name), args=[first, *rest], keywords=[]) if (
                name in REDUCTIONS
            ):
                names = tuple(arg.id for arg in rest if isinstance(arg, ast.Name))
                if not rest or len(set(names)) < len(rest):
                    pairwise = f"; {name}imum(a, b) compares two values" * (name in ("min", "max"))
                    raise self.error(
                        f"{name} takes an expression and then distinct indices, "
                        f"as in {name}(A[i,j], j){pairwise}",
                        node,
                    )
                return syntax.Reduction(name, names, *parts(first))
            case ast.Call(func=ast.Name(id="stored"), args=args, keywords=[]):
                if len(args) != 1 or not isinstance(args[0], ast.Subscript):
                    raise self.error("stored takes one operand with its subscripts", node)
                return syntax.Stored(*parts(*args))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if (wanted := arity(name)) is None:
                    raise self.error(f"there is no function {name}", node.func)
                if len(args) != wanted:
                    raise self.error(f"{name} takes {wanted} argument{'s' * (wanted > 1)}", node)
                return Apply(name, parts(*args))
        culprit = node.func if isinstance(node, ast.Call) and not node.keywords else node
        advice = _ADVICE.get(type(culprit)) or _ADVICE.get(type(getattr(culprit, "op", None)))
        raise self.error(advice or "this is not part of the notation", culprit)

    def _number(self, value: complex, node: ast.expr) -> Literal:
        if isinstance(value, int) and value.bit_length() > _INTEGER_BITS:
            raise self.error("this number is too large", node)
        return Literal(value)

    def _arithmetic(self, function: str, args: tuple[Node, ...], node: ast.expr) -> Node:
        """Integers in the source combine as Python's do, so that 10**20 does not wrap."""
        numbers = [arg.value for arg in args if isinstance(arg, Literal) and type(arg.value) is int]
        python = OPERATORS[function].python
        if python is None or len(numbers) < len(args):
            return Apply(function, args)
        grows = abs(numbers[0]) > {"power": 1, "left_shift": 0}.get(function, math.inf)
        if grows and numbers[1] > _INTEGER_BITS:
            raise self.error("this number is too large", node)
        try:
            return self._number(python(*numbers), node)
        except InvalidError:
            raise
        except (ArithmeticError, ValueError):  # such as 1 // 0, for which NumPy has an answer
            return Apply(function, args)

    def _subscript(self, node: ast.expr, depth: int) -> Subscript:
        if depth > limits.NESTING:
            raise self.error(f"the subscript nests more than {limits.NESTING} deep", node)
        result: Subscript | None = None
        match node:
            case ast.Name(id=name):
                result = Affine.of(name)
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                result = Affine((), value)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                result = self._subscript(operand, depth + 1) * (
                    -1 if isinstance(sign, ast.USub) else 1
                )
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() as op):
                a, b = self._subscript(node.left, depth + 1), self._subscript(node.right, depth + 1)
                if not isinstance(op, ast.Mult):
                    result = a + b * (-1 if isinstance(op, ast.Sub) else 1)
                elif not (a.terms and b.terms):
                    result = a * b.constant if a.terms else b * a.constant
        if result is None:
            raise self.error(
                "a subscript is a sum of indices times integers, such as 2*i + p - 1", node
            )
        if any(
            abs(number) > limits.SIDE for number in (result.constant, *dict(result.terms).values())
        ):
            raise self.error("a subscript's numbers are at most 2**62", node)
        return result


def spell(node: Node, outermost: bool = True) -> str:
    """The expression as notation."""
    match node:
        case Literal(value):
            return repr(value)
        case syntax.IndexValue(subscript):
            return str(subscript)
        case Apply(function, args) if function in OPERATORS and (
            symbol := OPERATORS[function].symbol
        ):
            chained = (
                len(args) == 2 and symbol in "+*" and getattr(args[0], "function", "") == function
            )
            texts = [spell(arg, chained and n == 0) for n, arg in enumerate(args)]
            text = f" {symbol} ".join(texts) if len(args) == 2 else symbol + texts[0]
            return text if outermost else f"({text})"
        case Apply(function, args):
            return f"{function}({', '.join(map(spell, args))})"
        case syntax.Reduction(function, indices, body):
            name = "sum" if function == "einsum" else function
            return f"{name}({', '.join([spell(body), *indices])})"
        case syntax.Stored(body):
            return f"stored({spell(body)})"
    return str(node)
