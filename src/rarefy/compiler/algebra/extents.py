"""Works out each index's extent in one statement from the operands' shapes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from rarefy.base import limits
from rarefy.base.errors import InvalidError, RangeError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Reduction, Ref, Statement, Subscript


class _Use(NamedTuple):
    ref: Ref
    subscript: Subscript
    length: int


def infer_extents(
    statement: Statement,
    shapes: Mapping[str, tuple[int, ...]],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
) -> dict[str, int]:
    def known(name: str) -> Subscript:
        return Affine((), offsets[name]) if name in offsets else Affine.of(name)

    uses: list[_Use] = []
    indices = list(statement.indices)
    for node in syntax.walk(statement.body):
        if isinstance(node, Reduction):
            indices += node.indices
        elif isinstance(node, Ref):
            shape = shapes[node.name]
            if len(shape) != len(node.subscripts):
                raise InvalidError(
                    f"{node} has {len(node.subscripts)} subscripts, but {node.name} has "
                    f"{len(shape)} dimensions, with shape {shape}"
                )
            uses += map(
                _Use, [node] * len(shape), (s.substitute(known) for s in node.subscripts), shape
            )
    extents = {index: sizes[index] for index in indices if index in sizes}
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
        if max(map(abs, reach(use.subscript, extents))) > limits.SIDE + limits.SIDE // 4:
            raise RangeError(f"the subscripts of {use.ref} reach past 2**62")
    return extents


def reach(subscript: Subscript, extents: Mapping[str, int]) -> tuple[int, int]:
    """The least and the greatest value that the subscript takes."""
    ends = [step * (extents[index] - 1) for index, step in subscript.terms]
    low = sum(end for end, (_, step) in zip(ends, subscript.terms, strict=True) if step < 0)
    return subscript.constant + low, subscript.constant + sum(ends) - low


def _from_own_subscripts(index: str, uses: list[_Use]) -> int:
    if not all(use.subscript.bare for use in uses):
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
