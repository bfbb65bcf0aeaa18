"""Works out each index's extent in one statement from the operands' shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rarefy.base import limits
from rarefy.base.errors import InvalidError, RangeError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import (
    Apply,
    Gather,
    IndexValue,
    Literal,
    Node,
    Ref,
    Scatter,
    Statement,
    Subscript,
)

_FARTHEST = limits.SIDE + limits.SIDE // 4


class _Use(NamedTuple):
    ref: Ref | Gather
    subscript: Subscript
    length: int
    divided: bool = False  # it stands in `subscript // m`, and `length` is `m` times the side


def infer_extents(
    statement: Statement,
    shapes: Mapping[str, tuple[int, ...]],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
) -> dict[str, int]:
    nodes = list(syntax.walk(statement.body))
    indices = [*statement.indices, *(index for node in nodes for index in syntax.reduced(node))]
    uses = [use for read in syntax.reads(statement.body) for use in _uses(read, shapes, offsets)]
    extents = {index: sizes[index] for index in indices if index in sizes}
    for dim, index in enumerate(statement.indices):
        if (side := syntax.side(statement.name, dim)) in sizes:
            extents[index] = sizes[side]
    # A scatter's side follows from its place only if nothing else decides it.
    scatters = [node for node in nodes if isinstance(node, Scatter)]
    used = {*extents, *(index for use in uses for index in use.subscript.indices)}
    landing = {
        t: p for s in scatters for t, p in zip(s.targets, s.places, strict=True) if t not in used
    }
    _infer([index for index in indices if index not in landing], uses, extents)
    for target, place in landing.items():
        extents[target] = side_for(place, statement.name, len(statement.indices), extents, offsets)
    for place in (p for node in nodes if isinstance(node, Gather | Scatter) for p in _places(node)):
        for part in syntax.walk(place):
            if max(map(abs, span(part, extents, offsets) or [0])) > _FARTHEST:
                raise RangeError(
                    f"a subscript in the statement for {statement.name} reaches past 2**62"
                )
    return extents


def side_for(
    place: Node, name: str, rank: int, extents: Mapping[str, int], offsets: Mapping[str, int]
) -> int:
    """The length that a subscript on the left needs."""
    if (ends := span(place, extents, offsets)) is None:
        sides = ", ".join(["..."] * rank) + "," * (rank == 1)
        raise InvalidError(
            f"a scatter by an index array does not say how large {name} is; "
            f'give sizes={{"{name}": ({sides})}}'
        )
    points = all(extents.get(index, 1) > 0 for index in syntax.free_indices(place))
    return max(ends[1] + 1, 0) if points else 0


def _places(node: Gather | Scatter) -> tuple[Node, ...]:
    return node.subscripts if isinstance(node, Gather) else node.places


def _uses(
    read: Ref | Gather, shapes: Mapping[str, tuple[int, ...]], offsets: Mapping[str, int]
) -> Iterator[_Use]:
    if (shape := shapes.get(read.name)) is None:  # a loop's new target, whose shape follows
        return
    if len(shape) != len(read.subscripts):
        raise InvalidError(
            f"{read} has {len(read.subscripts)} subscripts, but {read.name} has "
            f"{len(shape)} dimensions, with shape {shape}"
        )
    for place, side in zip(syntax.places(read), shape, strict=True):
        match place:
            case IndexValue(subscript):
                yield _Use(read, resolved(subscript, offsets), side)
            case Apply("floor_divide", (IndexValue(subscript), Literal(divisor))):
                yield _Use(read, resolved(subscript, offsets), side * divisor, True)


def resolved(subscript: Subscript, offsets: Mapping[str, int]) -> Subscript:
    return subscript.substitute(
        lambda name: Affine((), offsets[name]) if name in offsets else Affine.of(name)
    )


def span(
    place: Node, extents: Mapping[str, int], offsets: Mapping[str, int]
) -> tuple[int, int] | None:
    """Bounds on a subscript that is made of indices alone. None for any other."""
    match place:
        case IndexValue(subscript):
            return reach(resolved(subscript, offsets), extents)
        case Apply("add" | "subtract" as function, (left, right)):
            a, b = span(left, extents, offsets), span(right, extents, offsets)
            if a and b:
                return (
                    (a[0] + b[0], a[1] + b[1]) if function == "add" else (a[0] - b[1], a[1] - b[0])
                )
        case Apply(function, (inner, Literal(int(n)))) if ends := span(inner, extents, offsets):
            low, high = ends
            if function == "multiply":
                return (low * n, high * n) if n >= 0 else (high * n, low * n)
            if function == "floor_divide" and n > 0:
                return low // n, high // n
            if function == "remainder" and n > 0:
                return 0, min(high, n - 1) if low >= 0 else n - 1
    return None


def _infer(indices: list[str], uses: list[_Use], extents: dict[str, int]) -> None:
    for index in indices:
        alone = [use for use in uses if use.subscript.indices == (index,)]
        if index not in extents and alone:
            extents[index] = _from_own_subscripts(index, alone)
    while missing := [index for index in indices if index not in extents]:
        for index in missing:
            unknown = set(missing) - {index}
            windows = [u for u in uses if index in u.subscript.indices]
            if windows := [u for u in windows if unknown.isdisjoint(u.subscript.indices)]:
                extents[index] = min(_largest(index, use, extents) for use in windows)
                break
        else:
            raise InvalidError(
                f"no operand decides the extent of {missing[-1]}; {_ask(missing[-1])}"
            )
    for use in uses:
        if max(map(abs, reach(use.subscript, extents))) > _FARTHEST:
            raise RangeError(f"the subscripts of {use.ref} reach past 2**62")


def reach(subscript: Subscript, extents: Mapping[str, int]) -> tuple[int, int]:
    """The least and the greatest value that the subscript takes."""
    ends = [step * (extents[index] - 1) for index, step in subscript.terms]
    low = sum(end for end, (_, step) in zip(ends, subscript.terms, strict=True) if step < 0)
    return subscript.constant + low, subscript.constant + sum(ends) - low


def _from_own_subscripts(index: str, uses: list[_Use]) -> int:
    if not all(use.subscript.bare and not use.divided for use in uses):
        return min(_largest(index, use, {}) for use in uses)
    for use in uses:
        if use.length != uses[0].length:
            raise InvalidError(
                f"index {index} has length {uses[0].length} in {uses[0].ref} "
                f"but {use.length} in {use.ref}"
            )
    return uses[0].length


def _largest(index: str, use: _Use, extents: Mapping[str, int]) -> int:
    """The largest extent that keeps this subscript in range."""
    low, high = reach(use.subscript, {**extents, index: 1})
    if low < 0:
        raise InvalidError(
            f"{use.ref} reads coordinate {low} when {index} is 0, so no extent of {index} "
            f"keeps it in range; to pad it, {_ask(index)}"
        )
    if high >= use.length:
        if len(use.subscript.terms) == 1:
            return 0
        raise InvalidError(
            f"the window of {use.ref} needs {high + 1} elements, but that dimension has "
            f"{use.length}; to pad it, {_ask(index)}"
        )
    step = use.subscript.coefficient(index)
    return (use.length - 1 - high) // step + 1 if step > 0 else low // -step + 1


def _ask(index: str) -> str:
    return f'give sizes={{"{index}": ...}}'
