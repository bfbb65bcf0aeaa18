"""Reads index notation. Python's parser gives the tree, which is never run as code."""

from __future__ import annotations

import ast
import itertools
import textwrap
import warnings
from collections.abc import Iterator

from rarefy.base import limits
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.implicit_sums import AmbiguousSum, with_explicit_sums
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.syntax import (
    Apply,
    Gather,
    Literal,
    Loop,
    Node,
    Reduction,
    Ref,
    Scatter,
    Statement,
    Write,
)
from rarefy.compiler.algebra.translate import PLACES
from rarefy.compiler.notation.expressions import REDUCERS, SYMBOLS, Reader

_UPDATES = {"add": ("einsum", "sum"), "multiply": ("multiply", "prod")}


def parse(source: str) -> syntax.Program:
    if not isinstance(source, str):
        raise KindError(f"a kernel's source is a string, not {type(source).__name__}")
    if len(source) > limits.SOURCE_LENGTH:
        raise InvalidError(
            f"the source has {len(source)} characters; the limit is {limits.SOURCE_LENGTH}"
        )
    reader = Reader(_lines(source))
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse("\n".join(reader.lines)).body
    except SyntaxError as error:
        raise reader.error_at(error.msg, error.lineno or 1, (error.offset or 1) - 1, 1) from None
    except (RecursionError, MemoryError):
        raise InvalidError(f"the source nests more than {limits.NESTING} deep") from None
    except ValueError as error:
        raise InvalidError(f"cannot read the source: {error}") from None
    count = sum(isinstance(part, ast.stmt) for node in statements for part in ast.walk(node))
    if not 0 < count <= limits.STATEMENTS:
        raise InvalidError(
            f"a kernel has from 1 to {limits.STATEMENTS} statements, "
            f"such as y[i] = A[i,j] * x[j], not {count}"
        )
    reader.offsets = {name for node in statements for name in _offset_names(node, set())}
    program: list[Statement] = []
    for loops, nodes in itertools.groupby(statements, lambda node: isinstance(node, ast.For)):
        if loops:
            program.append(_in_order(tuple(_loop(reader, node, ()) for node in nodes)))
        else:
            program += (_statement(reader, node) for node in nodes)
    return tuple(program)


def _lines(source: str) -> list[str]:
    """Indentation counts only in a program that has a block."""
    lines = [line.strip() for line in source.splitlines()]
    if not any(":" in line.partition("#")[0] for line in lines):
        return lines
    kept = ("" if line.lstrip().startswith("#") else line for line in source.splitlines())
    return textwrap.dedent("\n".join(kept)).splitlines()


def _in_order(loops: tuple[Loop, ...]) -> Statement:
    last = syntax.writes(loops)[-1].target
    sides = tuple(syntax.side(last.name, dim) for dim in range(len(last.subscripts)))
    return Statement(last.name, sides, syntax.InOrder(loops))


def _loop(reader: Reader, node: ast.stmt, outer: tuple[str, ...]) -> Loop:
    assert isinstance(node, ast.For)
    if len(outer) == limits.LOOPS:
        raise reader.error(f"loops nest at most {limits.LOOPS} deep", node)
    if node.orelse:
        raise reader.error("a loop has no else", node.orelse[0])
    if not isinstance(node.target, ast.Name) or node.target.id in (*outer, *reader.offsets):
        raise reader.error("a loop's variable is one name that has no other use", node.target)
    values, reverse = node.iter, False
    match values:
        case ast.Call(func=ast.Name(id="reversed"), args=[inside], keywords=[]):
            values, reverse = inside, True
    match values:
        case ast.Call(func=ast.Name(id="range"), args=args, keywords=[]) if 0 < len(args) <= 3:
            numbers = [reader.bound(arg, "a loop's bound") for arg in args]
        case _:
            raise reader.error("a loop runs over range(...) or reversed(range(...))", node.iter)
    start, stop, *steps = numbers if len(numbers) > 1 else [Affine(), *numbers]
    if steps and (steps[0].terms or not steps[0].constant):
        raise reader.error("a loop's step is a constant other than 0", args[2])
    inner = (*outer, node.target.id)
    body = tuple(
        _loop(reader, part, inner) if isinstance(part, ast.For) else _write(reader, part, inner)
        for part in node.body
    )
    return Loop(node.target.id, start, stop, steps[0].constant if steps else 1, reverse, body)


def _write(reader: Reader, node: ast.stmt, loops: tuple[str, ...]) -> Write:
    left, body, update = _sides(reader, node, loops)
    own = tuple(i for i in syntax.free_indices(left) if i not in (*loops, *reader.offsets))
    spread = tuple(index for index in own if Affine.of(index) not in syntax.affine(left))
    if not spread:
        return Write(left, body, update)
    function, reduced, body = _combining(body, spread, update)
    if function in ("mean", *PLACES) or (update and function not in _UPDATES[update]):
        raise reader.error(f"in a loop, this scatter cannot combine by {function}", node)
    inside = tuple(index for index in reduced if index not in own)
    return Write(left, Reduction(function, inside, body) if inside else body, update, function)


def _statement(reader: Reader, node: ast.stmt) -> Statement:
    left, body, update = _sides(reader, node)
    indices: list[str] = []
    landing: dict[str, Node] = {}
    for dim, (place, subscript) in enumerate(
        zip(syntax.places(left), syntax.affine(left), strict=True)
    ):
        if (
            subscript is not None
            and subscript.bare
            and subscript.bare not in (*indices, *reader.offsets)
        ):
            indices.append(subscript.bare)
        else:
            indices.append(syntax.side(left.name, dim))
            landing[indices[-1]] = place
    if landing:
        known = (*indices, *reader.offsets)
        spread = tuple(index for index in syntax.free_indices(left) if index not in known)
        function, reduced, body = _combining(body, spread, update)
        if function in PLACES:
            raise reader.error(f"a scatter's terms cannot combine by {function}", node)
        over = tuple(dict.fromkeys(spread + reduced))
        body = Scatter(function, over, tuple(landing), tuple(landing.values()), body)
        if twice := [index for index in reduced if index in indices]:
            raise reader.error(f"{twice[0]} is both a side of the result and reduced", node)
    return Statement(left.name, tuple(indices), body, update)


def _combining(
    body: Node, spread: tuple[str, ...], update: str | None
) -> tuple[str, tuple[str, ...], Node]:
    """How a scatter's terms combine, the indices of the reduction that says so, and the terms."""
    function = "multiply" if update == "multiply" else "einsum"
    # An update says itself how its terms combine, unless the reduction is over the left's indices.
    if isinstance(body, Reduction):
        merges = body.function == function if update else body.function not in PLACES
        if merges or not set(spread).isdisjoint(body.indices):
            return body.function, body.indices, body.body
    return function, (), body


def _sides(
    reader: Reader, node: ast.stmt, loops: tuple[str, ...] = ()
) -> tuple[Ref | Gather, Node, str | None]:
    """The left side, the right side with its sums made explicit, and the update's operator."""
    match node:
        case ast.Assign(targets=[target]):
            update = None
        case ast.AugAssign(target=target, op=ast.Add() | ast.Mult() as op):
            update = SYMBOLS[type(op)]
        case _:
            raise reader.error(
                "a statement is Result[indices] = expression, uses += or *=, or is a for loop", node
            )
    reader.indices = set(_index_names(node)).union(loops) - reader.offsets
    if len(reader.indices) > limits.INDICES:
        raise reader.error(f"a statement has at most {limits.INDICES} indices", node)
    read = (part for part in ast.walk(node) if part is not target)
    if sum(isinstance(part, ast.Subscript) for part in read) > limits.ACCESSES:
        raise reader.error(f"a statement has at most {limits.ACCESSES} subscripted operands", node)
    left = reader.expression(target, 0)
    if not isinstance(left, Ref | Gather):
        raise reader.error("the left side is a name with its subscripts", target)
    if len(left.subscripts) > limits.RANK:
        raise reader.error(f"a tensor has at most {limits.RANK} dimensions", target)
    right, fixed = reader.expression(node.value, 0), (*loops, *reader.offsets)
    for part in syntax.walk(right):
        bound = (part.index,) if isinstance(part, syntax.TopK) else syntax.reduced(part)
        if taken := [index for index in bound if index in fixed]:
            role = "a loop's variable" if taken[0] in loops else "an integer operand"
            raise reader.error(f"{taken[0]} is {role}, so it cannot also be reduced", node)
    if left.name in reader.offsets:
        raise reader.error(f"{left.name} is a bound or a count, so it must be an operand", target)
    try:
        body = with_explicit_sums(right, (*syntax.free_indices(left), *fixed))
    except AmbiguousSum as ambiguous:
        forms = (f"    {spell(left)} = {spell(form)}" for form in ambiguous.forms)
        raise InvalidError(
            f"it is ambiguous where to sum over {ambiguous.index}. Write one of:\n"
            + "\n".join(forms)
        ) from None
    return left, body, update


def _offset_names(node: ast.AST, loops: set[str]) -> Iterator[str]:
    """The names in loops' bounds and in the counts of `topk`, but for outer loops' variables."""
    if isinstance(node, ast.For):
        functions = {call.func for call in ast.walk(node.iter) if isinstance(call, ast.Call)}
        bounds = (n for n in ast.walk(node.iter) if n not in functions)
        yield from (n.id for n in bounds if isinstance(n, ast.Name) and n.id not in loops)
        for part in node.body:
            yield from _offset_names(part, loops | {getattr(node.target, "id", "")})
        return
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "topk":
            inside = (n for count in call.args[2:] for n in ast.walk(count))
            yield from (n.id for n in inside if isinstance(n, ast.Name))


def _index_names(statement: ast.stmt) -> Iterator[str]:
    nodes = list(ast.walk(statement))
    subscripted = {node.value for node in nodes if isinstance(node, ast.Subscript)}
    for node in nodes:
        holders: list[ast.expr] = []
        if isinstance(node, ast.Subscript):
            holders = [node.slice]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in REDUCERS:
            holders = [arg for arg in node.args[1:] if isinstance(arg, ast.Name)]
        inside = (n for holder in holders for n in ast.walk(holder) if n not in subscripted)
        yield from (n.id for n in inside if isinstance(n, ast.Name))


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
        case Gather(name, subscripts):
            return f"{name}[{','.join(map(spell, subscripts))}]"
        case syntax.TopK(index, count, body):
            return f"topk({spell(body)}, {index}, {count})"
        case syntax.Stored(body):
            return f"stored({spell(body)})"
    return str(node)
