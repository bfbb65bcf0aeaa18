"""What one loop has to work with: its range, and the levels that can skip parts of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from rarefy.compiler.algebra.expr import Access, Expr, walk
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    NOWHERE,
    Formula,
    all_of,
    any_of,
    interpret,
    leaves,
    support,
)
from rarefy.compiler.lower.cursors import Interval, locate, open_span
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Progress, Scope
from rarefy.compiler.schedule.tree import Loop, Merge
from rarefy.formats.kinds import Span
from rarefy.loops.types import I32
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Const,
    Value,
    cast,
    ceil_divide,
    greatest,
    least,
    ramp,
)


def open_accesses(expr: Expr, scope: Scope) -> list[Access]:
    """The accesses whose values are still to be read."""
    nodes = walk(expr, lambda node: node in scope.known)
    return [node for node in nodes if isinstance(node, Access) and node not in scope.known]


def flag(scope: Scope, leaf: Expr) -> Value:
    """False if the leaf is known to be absent from here inward."""
    if leaf in scope.known:
        return scope.known[leaf].present
    return scope.place(leaf).present if isinstance(leaf, Access) else TRUE


def truth(formula: Formula, leaf: Callable[[Expr], Value]) -> Value:
    return interpret(
        formula,
        leaf,
        lambda parts: reduce(Value.__and__, parts, TRUE),
        lambda parts: reduce(Value.__or__, parts, FALSE),
    )


Body = Callable[[Scope], None]


class LoopWriter:
    """Writes one loop of the tree. `chunk` is its range, if it is the one that is split."""

    def __init__(
        self, phase: Phase, scope: Scope, loop: Loop, expr: Expr, chunk: Span | None
    ) -> None:
        self.phase, self.code, self.scope = phase, phase.code, scope
        self.loop, self.i, self.lanes = loop, loop.index, loop.lanes
        self.start, self.stop = chunk or Span(ZERO, phase.size(self.i.extent))
        self.clipped = bool(chunk or loop.limits or loop.ranges)
        self.inside: list[Access] = []  # dense levels whose range the bounds now respect
        for subscript, size in loop.limits:
            room = phase.size(size) - phase.subscript(subscript, scope.coords)
            self.stop = least(self.stop, ceil_divide(room, subscript.coefficient(self.i)))
            self.scope = self.scope.skipping("limit")
        for access in loop.ranges:
            interval = Interval(phase, scope, access, self.i)
            self.start = greatest(self.start, interval.first)
            self.stop, self.scope = least(self.stop, interval.stop), self.scope.skipping("range")
            self.inside += [access] * interval.reach.exact
        self.start, self.stop = self.code.let("start", self.start), self.code.let("stop", self.stop)
        self.accesses = open_accesses(expr, scope)
        self.padded = loop.find.padded if isinstance(loop.find, Merge) else ()
        drivers = (*loop.find.levels, *self.padded)

        def settled(leaf: Expr) -> Formula:
            if leaf in drivers or not isinstance(known := flag(scope, leaf), Const):
                return leaf
            return EVERYWHERE if known.value else NOWHERE

        self.formula = interpret(support(expr, scope.known), settled, all_of, any_of)
        if drivers and self.formula != EVERYWHERE:
            self.scope = self.scope.skipping(*leaves(self.formula))

    def covered(self, access: Access) -> bool:
        """True if every coordinate of the level is a value of the index that this loop takes."""
        axis = access.axes[self.scope.place(access).depth]
        return not self.clipped and axis.subscript.bare == self.i and axis.size == self.i.size

    def span(self, access: Access) -> Span:
        span, part = (
            open_span(self.phase, access, place := self.scope.place(access)),
            self.scope.part,
        )
        if part is None or access != self.phase.nest.cut or place.depth != (not access.raw):
            return span
        start = self.code.let("start", greatest(span.start, part.start))
        return Span(start, self.code.let("stop", least(span.stop, part.stop)))

    def coordinates(self, access: Access) -> Value:
        return self.phase.coordinates(access, self.scope.place(access).depth)

    def at(self, access: Access, position: Value, found: Value = TRUE) -> dict[Access, Progress]:
        return {access: self.scope.place(access).below(Span(position, position + 1), found)}

    def tail(self, count: Value, lanes: int) -> Value:
        """The mask of the first `count` lanes."""
        return self.code.let("tail", ramp(cast(ZERO, I32), 1, lanes) < cast(count, I32))

    def enter(self, value: Value, places: dict[Access, Progress]) -> Scope:
        """The scope of the loop's body."""
        scope = self.scope.bind(self.i, value, places)
        moved = {a: locate(self.phase, scope, a, scope.place(a), inside=True) for a in self.inside}
        vector = self.i if value.type.lanes > 1 else scope.vector
        return in_tile(scope._replace(places=scope.places | moved, vector=vector, in_strips=False))


def in_tile(scope: Scope) -> Scope:
    """Binds the index of a tile's rows, once both of the tile's loops have been entered."""
    if scope.rows is None or scope.vector is None:
        return scope
    (i, tile), lanes = scope.rows, scope.coords[scope.vector].type.lanes
    wide = replace(tile, type=tile.type.widened(tile.rows * lanes))
    return scope._replace(rows=None).bind(i, wide)
