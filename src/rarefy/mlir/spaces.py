"""Iteration spaces and iterators in the interpreter. `native/cursors.py` compiles the same.

Both are a run of positions in one level. An iterator's run is longer than one where the level
repeats a coordinate, as the rows of COO do:

    position   0 1 2 3 4
    row        0 0 2 2 2      the space 0..5 has the iterators 0..2 and 2..5
    column     1 3 0 1 3      below the second is the space 2..5
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from rarefy.core.tensor import Tensor
from rarefy.mlir.encodings import Encoding, Level
from rarefy.mlir.storage import check_subscripts
from rarefy.mlir.types import Traversal

END = 2**63 - 1  # the coordinate of a space that has no more


class Span(NamedTuple):
    tensor: Tensor
    start: int
    stop: int


def child_range(
    level: Level, start: Any, stop: Any, size: Any, position: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """The positions below a run of parents, as integers or as values of the loop IR."""
    if level.kind == "compressed":
        return position(start), position(stop)
    if level.kind == "loose_compressed":  # which has no gaps, since tensors are canonical
        return position(start * 2), position(stop * 2 - 1)
    each = size if not level.has_coordinates else level.group[0] if level.group else 1
    return start * each, stop * each


def children(parents: Span, encoding: Encoding, number: int) -> Span:
    """The space in the level `number` below a run of the level above."""
    tensor, level = parents.tensor, encoding.levels[number]

    def position(parent: int) -> int:
        return _element(tensor.positions(number), parent)

    size = level.size(tensor.shape)
    return Span(tensor, *child_range(level, parents.start, parents.stop, size, position))


def _element(array: Any, at: int) -> int:
    """An iterator may come from another tensor, so it is checked."""
    return int(array[check_subscripts((at,), array.shape)])


def _iterators(space: Span, encoding: Encoding, number: int) -> Iterator[tuple[int, Span]]:
    tensor, start, stop = space
    stored = tensor.coordinates(number) if encoding.levels[number].has_coordinates else None
    while start < stop:
        coordinate, end = start - space.start, start + 1
        if stored is not None:
            coordinate = _element(stored, start)
            while end < stop and _element(stored, end) == coordinate:
                end += 1
        yield coordinate, Span(tensor, start, end)
        start = end


def entries_in(
    space: Span, encoding: Encoding, levels: range
) -> Iterator[tuple[tuple[int, ...], Span]]:
    """The coordinates in these levels, each with an iterator in the last of them."""
    for coordinate, iterator in _iterators(space, encoding, levels[0]):
        if len(levels) == 1:
            yield (coordinate,), iterator
            continue
        inner = children(iterator, encoding, levels[1])
        for place, found in entries_in(inner, encoding, levels[1:]):
            yield (coordinate, *place), found


def merged(
    spaces: Sequence[Span], types: Sequence[Traversal], cases: Sequence[Sequence[int]]
) -> Iterator[tuple[int, int, list[Span]]]:
    """Each coordinate at which a case has all its spaces: the first such, and its iterators."""
    streams = [_iterators(s, t.encoding, t.levels[0]) for s, t in zip(spaces, types, strict=True)]
    heads = [next(stream, (END, space)) for stream, space in zip(streams, spaces, strict=True)]
    while min(max(heads[n][0] for n in members) for members in cases) < END:
        coordinate = min(head for head, _ in heads)
        present = {n: found for n, (head, found) in enumerate(heads) if head == coordinate}
        for number, members in enumerate(cases):
            if present.keys() >= set(members):
                yield coordinate, number, [present[n] for n in members]
                break
        for n in present:
            heads[n] = next(streams[n], (END, spaces[n]))
