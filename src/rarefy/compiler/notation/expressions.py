"""Reads one expression of the notation from Python's tree, and points at what is wrong in it."""

from __future__ import annotations

import ast
import math
from contextlib import suppress

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.promotion import arity
from rarefy.compiler.algebra.syntax import Apply, IndexValue, Literal, Node, Ref
from rarefy.compiler.algebra.translate import PLACES, REDUCTIONS

SYMBOLS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"},
    **{ast.FloorDiv: "floor_divide", ast.Mod: "remainder", ast.Pow: "power"},
    **{ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor"},
    **{ast.LShift: "left_shift", ast.RShift: "right_shift"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Invert: "invert"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal"},
    **{ast.Gt: "greater", ast.GtE: "greater_equal"},
}
REDUCERS = (*REDUCTIONS, "mean", *PLACES)
_CONSTANTS = {"inf": math.inf, "nan": math.nan}
_ADVICE: dict[type, str] = {
    ast.BoolOp: "write & and | in place of `and` and `or`",
    ast.IfExp: "write where(condition, a, b) in place of `if` and `else`",
    ast.Attribute: "a function has a plain name, such as exp; transpose by swapping subscripts",
    ast.MatMult: "write a product with its indices, as in A[i,j] * x[j], in place of @",
    ast.Not: "write ~ or logical_not in place of `not`",
}
_INTEGER_BITS = 1000  # so that any integer in the source can become a float


class Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.indices: set[str] = set()  # of the statement at hand
        self.offsets: set[str] = set()  # the program's integer operands that bound something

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

    def expression(self, node: ast.expr, depth: int) -> Node:
        if depth > limits.NESTING:
            raise self.error(f"the expression nests more than {limits.NESTING} deep", node)

        def parts(*nodes: ast.expr) -> tuple[Node, ...]:
            return tuple(self.expression(part, depth + 1) for part in nodes)

        match node:
            case ast.Constant(value=int() | float() | complex() as value):
                return self._number(value, node)
            case ast.Name(id=name):
                if name in self.indices:
                    return IndexValue(Affine.of(name))
                return Literal(_CONSTANTS[name]) if name in _CONSTANTS else Ref(name)
            case ast.Subscript(value=ast.Name(id=name), slice=inside):
                if name in self.indices:
                    raise self.error(
                        f"{name} is used both as a tensor and inside a subscript", node
                    )
                items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                return syntax.element(name, *(self._subscript(item, depth + 1) for item in items))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                return self._number(-value, node)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in SYMBOLS:
                return self._arithmetic(SYMBOLS[type(op)], parts(left, right), node)
            case ast.UnaryOp(op=unary, operand=operand) if type(unary) in SYMBOLS:
                return self._arithmetic(SYMBOLS[type(unary)], parts(operand), node)
            case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in SYMBOLS:
                return Apply(SYMBOLS[type(test)], parts(left, right))
            case ast.Compare(ops=[_, _, *_]):
                raise self.error("write (a < b) & (b < c) in place of a chain of comparisons", node)
            case ast.Call(func=ast.Name(id=name), args=[first, *rest], keywords=[]) if (
                name in REDUCERS
            ):
                names = tuple(arg.id for arg in rest if isinstance(arg, ast.Name))
                if not rest or len(set(names)) < len(rest):
                    pairwise = f"; {name}imum(a, b) compares two values" * (name in ("min", "max"))
                    raise self.error(
                        f"{name} takes an expression and then distinct indices, "
                        f"as in {name}(A[i,j], j){pairwise}",
                        node,
                    )
                if name in PLACES and len(names) > 1:
                    raise self.error(f"{name} takes one index", node)
                return syntax.Reduction(name, names, *parts(first))
            case ast.Call(func=ast.Name(id="topk"), args=args, keywords=[]):
                if len(args) != 3 or not isinstance(args[1], ast.Name):
                    raise self.error(
                        "topk takes an expression, an index and a count, as in topk(A[i,j], j, 10)",
                        node,
                    )
                return syntax.TopK(args[1].id, self.bound(args[2], "the count"), *parts(args[0]))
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

    def bound(self, node: ast.expr, what: str) -> syntax.Subscript:
        with suppress(InvalidError):
            if isinstance(number := self._subscript(node, 0), IndexValue):
                return number.subscript
        raise self.error(f"{what} is affine in integers, such as 10 or 2*n - 1", node)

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

    def _subscript(self, node: ast.expr, depth: int) -> Node:
        """An `IndexValue` if it is affine."""
        if depth > limits.NESTING:
            raise self.error(f"the subscript nests more than {limits.NESTING} deep", node)
        result: Node | None = None
        match node:
            case ast.Name(id=name):
                result = IndexValue(Affine.of(name))
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                result = IndexValue(Affine((), value))
            case ast.Constant(value=float() | complex()):
                raise self.error("a subscript is an integer, not a float", node)
            case ast.Subscript(value=ast.Name()):
                result = self.expression(node, depth)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                factor = IndexValue(Affine((), -1 if isinstance(sign, ast.USub) else 1))
                result = _combined("multiply", self._subscript(operand, depth + 1), factor)
            case ast.BinOp(op=op) if type(op) in SYMBOLS:
                a, b = self._subscript(node.left, depth + 1), self._subscript(node.right, depth + 1)
                result = _combined(SYMBOLS[type(op)], a, b)
                if result is None and isinstance(op, ast.FloorDiv | ast.Mod):
                    raise self.error("in a subscript, // and % take a positive constant", node)
        if result is None:
            raise self.error(
                "a subscript is a sum of indices and elements of index arrays, times integers, "
                "such as 2*i + p - 1 or q[i] + 1",
                node,
            )
        if isinstance(result, IndexValue):
            numbers = (result.subscript.constant, *dict(result.subscript.terms).values())
            if max(map(abs, numbers)) > limits.SIDE:
                raise self.error("a subscript's numbers are at most 2**62", node)
        return result


def _combined(function: str, left: Node, right: Node) -> Node | None:
    """The subscript that an operator makes of two, or None if it does not make one."""
    a, b = (part.subscript if isinstance(part, IndexValue) else None for part in (left, right))
    first, second = (None if part is None or part.terms else part.constant for part in (a, b))
    match function:
        case "add" | "subtract":
            if a is None or b is None:
                return Apply(function, (left, right))
            return IndexValue(a + b * (1 if function == "add" else -1))
        case "multiply" if second is not None:
            return Apply(function, (left, Literal(second))) if a is None else IndexValue(a * second)
        case "multiply" if first is not None:
            return _combined(function, right, left)
        case "floor_divide" | "remainder" if second is not None and second > 0:
            if first is None:
                return Apply(function, (left, Literal(second)))
            return IndexValue(Affine((), divmod(first, second)[function == "remainder"]))
    return None
