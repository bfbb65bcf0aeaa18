"""Several groups of a structured level, such as 2:4, in one vector.

Their entries lie side by side, and so do the elements of a dense operand that they can meet.
Those are loaded whole and picked in registers, where a gather would load each by itself.
"""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.lower.loop import Body, LoopWriter
from rarefy.compiler.lower.scope import Progress
from rarefy.formats.kinds import Span, Structured
from rarefy.loops import numbers
from rarefy.loops.types import I32
from rarefy.loops.values import TRUE, ZERO, cast, index, load, picked, ramp, select


def grouped(loop: LoopWriter, access: Access, others: list[Access], body: Body) -> None:
    """The loop around this one has left its tile's rows, which are the groups, to be bound here."""
    phase, code, scope, lanes = loop.phase, loop.code, loop.scope, loop.lanes
    kind = access.axes[-1].level.kind
    assert scope.rows is not None and isinstance(kind, Structured)
    group, tile = scope.rows
    first = scope.place(access).parent.start * phase.size(access.axes[-2].size) + tile.base
    at = code.let("at", ramp(first * kind.fanout, 1, lanes))
    # A group's entries are sorted, so its n-th has one of the few coordinates from n on.
    least = [lane // kind.fanout * kind.group + lane % kind.fanout for lane in range(lanes)]
    window, counting = tile.rows * kind.group, ramp(cast(ZERO, I32), 1, lanes)

    def step(whole: bool) -> None:
        tail = TRUE if whole else loop.tail((tile.last + 1) * kind.fanout, lanes)
        mask = TRUE if whole else loop.tail((tile.last + 1) * kind.group, window)
        coordinates = phase.coordinates(access, len(access.axes) - 1)
        own = code.let(loop.i.name, cast(load(coordinates, at, tail), I32))
        places = {access: Progress(len(access.axes), Span(at, at + 1))}
        for other in others:
            start = scope.place(other).parent.start * phase.size(other.axes[-1].size)
            start += phase.subscript(other.axes[-1].subscript, scope.coords | {group: tile.base})
            read = numbers.read(phase.values(other), other.dtype, ramp(start, 1, window), mask)
            row = code.let("row", numbers.parts(read)[0])
            value = picked(row, least)
            for shift in range(1, kind.group - kind.fanout + 1):
                further = picked(row, [lane + shift for lane in least])
                value = select(own.eq(counting % kind.fanout + shift), further, value)
            places[other] = Progress(len(other.axes), entry=code.let("value", value))
        groups = counting / kind.fanout
        inside = scope.bind(group, index(groups) + tile.base).bind(loop.i, index(own), places)
        body(inside._replace(rows=None, vector=loop.i, tail=tail, readable=tail))

    full, last = code.branches(tile.last.eq(tile.rows - 1))
    with full:
        step(True)
    with last:
        step(False)
