"""What is known at one point in a loop nest."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Expr, Index
from rarefy.compiler.lower.blocks import Blocks
from rarefy.compiler.schedule.tree import Branch
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.numbers import Number
from rarefy.loops.values import TRUE, ZERO, Tile, Value


class Progress(NamedTuple):
    """How far an access has been followed. An absent one has only empty spans below it."""

    depth: int = 0
    parent: Span = ROOT  # the positions found in the level above `depth`
    present: Value = TRUE
    window: Span | None = None  # the part of the level at `depth` that inner loops can reach
    anchor: Value = ZERO  # the position in the last sparse level so far

    entry: Value | None = None  # the value, if a table gave that in place of a position

    def below(self, span: Span, present: Value) -> Progress:
        """One sparse level further down."""
        return Progress(self.depth + 1, span, present, None, span.start)


class Item(NamedTuple):
    """An expression at one point."""

    value: Number
    present: Value
    entry: Number  # the value if present, and anything if not; often cheaper than `value`


class Scope(NamedTuple):
    coords: dict[Index, Value]
    places: dict[Access, Progress]
    known: dict[Expr, Item]
    branches: tuple[Branch, ...] = ()  # the loops of the folds that can be computed by now
    vector: Index | None = None
    rows: tuple[Index, Tile] | None = None  # of a tile, until its vector loop gives their width
    tail: Value = TRUE  # the lanes that count
    readable: Value = TRUE  # the lanes that may touch memory
    blocks: Blocks | None = None  # of the long sum that the loops are adding up
    in_strips: bool = False  # the last loop ends that sum's blocks, so its trips need not count
    skipped_by: frozenset[object] = frozenset()  # what may have kept the loops from a point

    panels: Mapping[Access, Value] = {}  # copies of the vector's columns, which are read instead

    # This chunk's positions, in the tensor whose entries are cut into chunks.
    part: Span | None = None

    # Where this chunk's results end, if a vector may write past the end of a segment.
    room: Value = ZERO

    # Makes room for this many results ahead of the innermost loop. None once that is done.
    reserve: Callable[[Value], None] | None = None

    def place(self, access: Access) -> Progress:
        return self.places.get(access, _START)

    def bind(self, i: Index, value: Value, places: dict[Access, Progress] | None = None) -> Scope:
        return self._replace(coords={**self.coords, i: value}, places=self.places | (places or {}))

    def skipping(self, *causes: object) -> Scope:
        return self._replace(skipped_by=self.skipped_by.union(causes))


_START = Progress()
