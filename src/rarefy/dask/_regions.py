"""Tasks that bring together any box of a Dask array. Rechunking and halos are both that."""

from __future__ import annotations

import itertools
from bisect import bisect_left, bisect_right
from typing import Any

from rarefy.dask._chunks import Cuts, cuts_of, stem
from rarefy.dask._tasks import Cut, Join

Span = tuple[int, int]
Key = tuple[Any, ...]


class Regions:
    """Adds to `layer` the tasks for each box that is asked for, once."""

    def __init__(self, array: Any, name: str, layer: dict[Any, Any]) -> None:
        self._source, self._name, self._layer = stem(array), name, layer
        self._cuts = [cuts_of(lengths) for lengths in array.chunks]
        self._known: dict[tuple[Span, ...], Key] = {}

    def key(self, box: tuple[Span, ...]) -> Key:
        if box not in self._known:
            self._known[box] = self._fetch(box)
        return self._known[box]

    def _fetch(self, box: tuple[Span, ...]) -> Key:
        sides = list(map(overlaps, self._cuts, box))
        parts = [self._part(piece) for piece in itertools.product(*sides)]
        if len(parts) == 1:
            return parts[0]
        key = (f"join-{self._name}", *itertools.chain(*box))
        self._layer[key] = (Join(tuple(map(len, sides))), *parts)
        return key

    def _part(self, piece: tuple[tuple[int, Span], ...]) -> Key:
        block, spans = tuple(n for n, _ in piece), tuple(span for _, span in piece)
        chunk = (self._source, *block)
        whole = tuple((0, cuts[n + 1] - cuts[n]) for cuts, n in zip(self._cuts, block, strict=True))
        if spans == whole:
            return chunk
        key = (f"cut-{self._name}", *block, *itertools.chain(*spans))
        self._layer[key] = (Cut(spans), chunk)
        return key


def overlaps(cuts: Cuts, span: Span) -> list[tuple[int, Span]]:
    """The chunks that hold the span, each with its part in the chunk's own coordinates."""
    start, stop = span
    if start == stop:
        return [(0, (0, 0))]
    return [
        (n, (max(start, cuts[n]) - cuts[n], min(stop, cuts[n + 1]) - cuts[n]))
        for n in range(bisect_right(cuts, start) - 1, bisect_left(cuts, stop))
        if cuts[n] < cuts[n + 1]
    ]
