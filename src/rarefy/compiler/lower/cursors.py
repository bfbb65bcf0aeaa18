"""Cursors: a level's offer of the next coordinate at which a loop could find something.

A subscript is `step * i + rest`. While `rest` holds unbound indices it is a range, and the
cursor moves from one non-empty window to the next. With a negative step it walks the level
backward and negates the coordinates, so that `i` always rises.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Index
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines.search import bisect, gallop
from rarefy.compiler.lower.scope import Progress, Scope
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.types import U32
from rarefy.loops.values import (
    Value,
    Var,
    cast,
    ceil_divide,
    floor_divide,
    greatest,
    index,
    intrinsic,
    is_const,
    least,
    load,
    packed,
    ramp,
    select,
)

END = index(2**63 - 1)
_RUN_LANES = 16


class Reach(NamedTuple):
    """For a given `i`, the subscript times `sign` lies in `step*i + low ... step*i + high`."""

    sign: int
    step: int
    low: Value
    high: Value
    exact: bool


def reach_of(phase: Phase, scope: Scope, access: Access, i: Index) -> Reach:
    subscript = access.axes[scope.place(access).depth].subscript
    sign = 1 if subscript.coefficient(i) > 0 else -1
    low = high = phase.code.let("rest", phase.subscript(subscript * sign, scope.coords))
    unbound = [
        (j, c * sign) for j, c in subscript.terms if j.size and j != i and j not in scope.coords
    ]
    for j, step in unbound:
        extreme = (phase.size(j.extent) - 1) * step
        low, high = (low + extreme, high) if step < 0 else (low, high + extreme)
    low, high = phase.code.let("low", low), phase.code.let("high", high)
    return Reach(sign, abs(subscript.coefficient(i)), low, high, not unbound)


def open_span(phase: Phase, access: Access, place: Progress) -> Span:
    start, stop = place.window or phase.children(access, place.depth, place.parent, place.present)
    return Span(phase.code.let("start", start), phase.code.let("stop", stop))


def locate(
    phase: Phase, scope: Scope, access: Access, place: Progress, inside: bool = False
) -> Progress:
    """One level further down, at a subscript that is fully bound. `inside` spares a range check."""
    code, axis = phase.code, access.axes[place.depth]
    wanted, size = phase.subscript(axis.subscript, scope.coords), phase.size(axis.size)
    if axis.level.kind.full:
        present = place.present
        if axis.checked and not inside:
            present = code.let("inside", present & (wanted >= 0) & (wanted < size))
        if access in scope.panels and place.depth + 1 == len(access.axes):
            size, wanted = index(wanted.type.lanes), ramp(index(0), 1, wanted.type.lanes)
        at = code.let("at", place.parent.start * size + wanted)
        return Progress(place.depth + 1, Span(at, at + 1), present, None, place.anchor)
    span, coordinates = open_span(phase, access, place), phase.coordinates(access, place.depth)
    if axis.size.constant == 1 and not axis.checked:
        stop = span.stop if access.repeats(place.depth) else span.start + 1
        return place.below(Span(span.start, stop), code.let("found", span.start < span.stop))
    # Only CPUs with vectors of 32 bytes or more can mask a load.
    lanes = phase.nest.vector_bytes // 4 if phase.nest.vector_bytes >= 32 else 1
    search = gallop if place.window else partial(bisect, lanes=lanes)
    solves = phase.nest.outer and not phase.nest.combine and not access.repeats(place.depth)
    if solves and place.depth == 1 and access.axes[0].subscript == axis.subscript:
        # A triangular matrix has its diagonal at one end of each row.
        filled = code.let("filled", span.start < span.stop)
        at_start = index(load(coordinates, span.start, filled)).eq(wanted)
        guess = code.variable("guess", select(at_start, span.start, span.stop - 1))
        with code.when(~filled | index(load(coordinates, guess, filled)).ne(wanted)):
            code.set(guess, search(coordinates, *span, wanted))
        at = code.let("at", guess)
    else:
        at = code.let("at", search(coordinates, *span, wanted))
    found = code.let(
        "found", (at < span.stop) & index(load(coordinates, at, at < span.stop)).eq(wanted)
    )
    stop = at + 1
    if access.repeats(place.depth):
        stop = code.let("stop", gallop(coordinates, at, span.stop, wanted + 1))
    return place.below(Span(at, stop), found)


class Interval:
    """The values of `i` that keep a dense level's subscript in range."""

    steady = True

    def __init__(self, phase: Phase, scope: Scope, access: Access, i: Index) -> None:
        self.reach = reach = reach_of(phase, scope, access, i)
        self._place = scope.place(access)
        top = phase.size(access.axes[self._place.depth].size) - 1
        bottom, top = (index(0), top) if reach.sign > 0 else (-top, index(0))
        self.first = phase.code.let("first", ceil_divide(bottom - reach.high, reach.step))
        self.stop = phase.code.let("stop", floor_divide(top - reach.low, reach.step) + 1)

    def head(self, target: Value) -> Value:
        return select(self._place.present & (target < self.stop), greatest(target, self.first), END)

    def seek(self, i: Value) -> None:
        """An interval keeps no position."""

    def enter(self, i: Value, found: Value) -> Progress:
        return self._place._replace(present=found)

    def holds(self, i: Value) -> Value:
        return self._place.present & (i >= self.first) & (i < self.stop)

    def advance(self, i: Value, found: Value) -> None:
        """An interval keeps no position."""


class Cursor:
    """Moves through the coordinates of a sparse level."""

    def __init__(
        self, phase: Phase, scope: Scope, access: Access, i: Index, start: Value | None
    ) -> None:
        """`start` is the first value of `i`, or None if no coordinate can lie before it."""
        self.code, self._place = phase.code, scope.place(access)
        self._phase, self._access = phase, access
        self.reach = reach = reach_of(phase, scope, access, i)
        self.span = open_span(phase, access, self._place)
        self.coordinates = phase.coordinates(access, self._place.depth)
        self.runs = access.repeats(self._place.depth) and not access.raw
        # A steady cursor offers only values of `i` at which it does have a coordinate.
        self.steady = reach.exact and reach.step == 1
        self.at = self.code.variable("p", self.span.start if reach.sign > 0 else self.span.stop - 1)
        self.key = self.code.variable("key", self._read())
        if start is not None:
            self.seek(start)

    def alive(self, at: Value | None = None) -> Value:
        at = self.at if at is None else at
        return at < self.span.stop if self.reach.sign > 0 else at >= self.span.start

    def head(self, target: Value) -> Value:
        if self.steady:
            return (
                self.key
                if is_const(self.reach.low, 0)
                else select(self.alive(), self.key - self.reach.low, END)
            )
        nearest = ceil_divide(self.key - self.reach.high, self.reach.step)
        return select(self.alive(), greatest(target, nearest), END)

    def seek(self, i: Value) -> None:
        code, target = self.code, self.code.let("target", i * self.reach.step + self.reach.low)
        with code.when(self.key < target):
            self._move(self.at + self.reach.sign)
            with code.when(self.key < target):
                self._move(self._first_from(target))

    def holds(self, i: Value) -> Value:
        if self.reach.exact:
            return self.key.eq(i * self.reach.step + self.reach.low)
        return self.key <= i * self.reach.step + self.reach.high

    def enter(self, i: Value, found: Value) -> Progress:
        code, forward = self.code, self.reach.sign > 0
        at = code.let("p", self.at)
        if not self.reach.exact:
            window = Span(at, self.span.stop) if forward else Span(self.span.start, at + 1)
            return self._place._replace(present=found, window=window)
        self._next: Value = at + index(found) * self.reach.sign
        if self.runs:
            after = code.variable("after", self._next)
            with code.when(found), code.block("ended") as ended:
                self._skip_run(after, ended)
            self._next = code.let("after", after)
            return self._place.below(
                Span(at, self._next) if forward else Span(self._next + 1, at + 1), found
            )
        return self._place.below(Span(at, at + 1), found)

    def advance(self, i: Value, found: Value) -> None:
        if self.reach.exact and not self.runs and not is_const(found, True):
            # Reading ahead does not wait for `found`, so two trips of a merge overlap.
            self.code.set(self.key, select(found, self._read(self.at + self.reach.sign), self.key))
            self.code.set(self.at, self._next)
        elif self.reach.exact:
            self._move(self._next)
        if not self.steady:
            self.seek(i + 1)

    def _skip_run(self, after: Var, ended: str) -> None:
        """Move `after` past the coordinates that equal the key. A long run is galloped over."""
        code, phase = self.code, self._phase
        if self.reach.sign > 0 and phase.nest.vector_bytes:
            with phase.prologue:
                level = phase.descendants(self._access, 0, ROOT, self._place.depth + 1)
            with code.repeat(after + _RUN_LANES <= least(level.stop, self.at + 4 * _RUN_LANES)):
                block = self.coordinates[ramp(after, 1, _RUN_LANES)]
                others = cast(packed(block.ne(cast(self.key, block.type.scalar))), U32)
                equal = code.let("equal", index(intrinsic("ctz", others | 1 << _RUN_LANES)))
                code.set(after, least(after + equal, self.span.stop))
                with code.when((equal < _RUN_LANES) | after.eq(self.span.stop)):
                    code.leave(ended)
        with code.when(self._read(after).eq(self.key)):
            code.set(after, self._first_from(self.key + 1))

    def _move(self, to: Value) -> None:
        self.code.set(self.at, to)
        self.code.set(self.key, self._read())

    def _read(self, at: Value | None = None) -> Value:
        at = self.at if at is None else at
        alive = self.alive(at)
        return select(alive, index(load(self.coordinates, at, alive)) * self.reach.sign, END)

    def _first_from(self, target: Value) -> Value:
        if self.reach.sign > 0:
            return gallop(self.coordinates, self.at, self.span.stop, target)
        return bisect(self.coordinates, self.span.start, self.at + 1, 1 - target) - 1
