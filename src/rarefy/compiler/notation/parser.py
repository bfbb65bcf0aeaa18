"""Reads index notation. Python's parser gives the tree, which is never run as code."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator

from rarefy.base import limits
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.implicit_sums import AmbiguousSum, with_explicit_sums
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.syntax import (
    Apply,
    Gather,
    Literal,
    Node,
    Reduction,
    Ref,
    Scatter,
    Statement,
)
from rarefy.compiler.notation.expressions import REDUCERS, SYMBOLS, Reader


def parse(source: str) -> syntax.Program:
    if not isinstance(source, str):
        raise KindError(f"a kernel's source is a string, not {type(source).__name__}")
    if len(source) > limits.SOURCE_LENGTH:
        raise InvalidError(
            f"the source has {len(source)} characters; the limit is {limits.SOURCE_LENGTH}"
        )
    reader = Reader([line.strip() for line in source.splitlines()])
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
    return tuple(_statement(reader, node) for node in statements)


def _statement(reader: Reader, node: ast.stmt) -> Statement:
    left, body, update = _sides(reader, node)
    indices: list[str] = []
    landing: dict[str, Node] = {}
    for dim, (place, subscript) in enumerate(
        zip(syntax.places(left), syntax.affine(left), strict=True)
    ):
        if subscript is not None and subscript.bare and subscript.bare not in indices:
            indices.append(subscript.bare)
        else:
            indices.append(syntax.side(left.name, dim))
            landing[indices[-1]] = place
    if landing:
        spread = tuple(index for index in syntax.free_indices(left) if index not in indices)
        function, reduced, body = _combining(body, spread, update)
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
    if isinstance(body, Reduction) and (
        update is None or body.function == function or not set(spread).isdisjoint(body.indices)
    ):
        return body.function, body.indices, body.body
    return function, (), body


def _sides(reader: Reader, node: ast.stmt) -> tuple[Ref | Gather, Node, str | None]:
    """The left side, the right side with its sums made explicit, and the update's operator."""
    match node:
        case ast.Assign(targets=[target]):
            update = None
        case ast.AugAssign(target=target, op=ast.Add() | ast.Mult() as op):
            update = SYMBOLS[type(op)]
        case _:
            raise reader.error(
                "a statement is Result[indices] = expression, or uses += or *=", node
            )
    reader.indices = set(_index_names(node))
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
    try:
        body = with_explicit_sums(reader.expression(node.value, 0), syntax.free_indices(left))
    except AmbiguousSum as ambiguous:
        forms = (f"    {spell(left)} = {spell(form)}" for form in ambiguous.forms)
        raise InvalidError(
            f"it is ambiguous where to sum over {ambiguous.index}. Write one of:\n"
            + "\n".join(forms)
        ) from None
    return left, body, update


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
        case syntax.Stored(body):
            return f"stored({spell(body)})"
    return str(node)
