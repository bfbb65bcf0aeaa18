"""Loops with one source of coordinates: a range, or one sparse level."""

from __future__ import annotations

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.lower.cursors import END, reach_of
from rarefy.compiler.lower.loop import Body, LoopWriter
from rarefy.compiler.lower.routines.search import gallop
from rarefy.compiler.schedule.tree import Unrolled, Vector, Walk
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.values import (
    FALSE,
    TRUE,
    Value,
    floor_divide,
    from_lanes,
    index,
    known,
    load,
    ramp,
    select,
)


def counted(loop: LoopWriter, body: Body) -> None:
    code, lanes, start, stop = loop.code, loop.lanes, loop.start, loop.stop
    run = loop.loop.run
    short = isinstance(run, Unrolled) or (isinstance(run, Vector) and run.unrolled)
    whole = (
        stop if lanes == 1 else code.let("whole", start + floor_divide(stop - start, lanes) * lanes)
    )
    with code.loop(loop.i.name, start, whole, lanes, unrolled=short) as value:
        body(loop.enter(ramp(value, 1, lanes) if lanes > 1 else value, {}))
    left = known(stop - whole)
    if lanes == 1 or (left is not None and left <= 0):
        return
    # A fold's accumulator has a fixed number of lanes, but a result's loop can end in fewer.
    # Always a power of two: LLVM would carry any other vector around a loop as scalars.
    # And never a scalar, which would round differently from the code for any extent.
    if left is not None and loop.i in loop.phase.nest.order:
        lanes = 1 << max(left - 1, 1).bit_length()
    with code.when((whole < stop) & (start < stop)):
        tail = TRUE if left == lanes else loop.tail(stop - whole, lanes)
        scope = loop.enter(ramp(whole, 1, lanes), {})
        body(scope._replace(tail=tail, readable=tail, repeats=False))


def walked(loop: LoopWriter, access: Access, span: Span, body: Body) -> None:
    code, coordinates, (first, stop) = loop.code, loop.coordinates(access), span
    reach, covered = reach_of(loop.phase, loop.scope, access, loop.i), loop.covered(access)
    find, run = loop.loop.find, loop.loop.run
    peeled = run.trips if isinstance(run, Unrolled) else 0
    if isinstance(find, Walk) and find.ahead:
        parts = 2 if access.dtype.kind == "c" else 1
        code.prefetch(coordinates + (first + find.ahead))
        code.prefetch(loop.phase.values(access) + (first + find.ahead) * parts)
    if not covered:
        lowest = code.let("lowest", loop.start * reach.step + reach.low)
        first = code.variable("first", first)
        with code.when(
            select(first < stop, index(load(coordinates, first, first < stop)), END) < lowest
        ):
            code.set(first, gallop(coordinates, first + 1, stop, lowest))
    elif loop.lanes > 1:
        first = _in_lanes(loop, access, span, body)

    def step(at: Value, repeats: bool) -> None:
        distance = index(coordinates[at]) - reach.low
        value = code.let(loop.i.name, floor_divide(distance, reach.step))
        with code.when(FALSE if covered else value >= loop.stop):
            code.leave(done)
        with code.when(TRUE if reach.step == 1 else (value * reach.step).eq(distance)):
            body(loop.enter(value, loop.at(access, at))._replace(repeats=repeats))

    with code.block("done") as done:
        for n in range(peeled):
            with code.when(stop - first <= n):
                code.leave(done)
            step(code.let("p", first + n), False)
        with code.loop("p", first + peeled, stop) as at:
            step(at, loop.lanes == 1)


def _in_lanes(loop: LoopWriter, access: Access, span: Span, body: Body) -> Value:
    """Several positions at once. Gives the first that is left, at the very end of the level.

    Past the segment's end the lanes read the next one's entries. Those are safe to gather at,
    and cheaper to ignore afterward than to mask.
    """
    phase, code, lanes, coordinates = loop.phase, loop.code, loop.lanes, loop.coordinates(access)
    stores, end = phase.nest.overruns and loop.i in phase.nest.order, loop.scope.room
    if not stores:
        with phase.prologue:
            end = phase.descendants(access, 0, ROOT).stop
    last = code.let("last", end - lanes)

    def step(start: Value, tail: Value, repeats: bool) -> None:
        value = code.let(
            loop.i.name, from_lanes(index(coordinates[start + n]) for n in range(lanes))
        )
        scope = loop.enter(value, loop.at(access, ramp(start, 1, lanes)))
        body(scope._replace(tail=tail, repeats=repeats))

    start = code.variable("p", span.start)
    with code.repeat(start + lanes < span.stop):
        step(code.let("p", start), TRUE, True)
        code.set(start, start + lanes)
    with code.when(start <= last):
        step(code.let("p", start), TRUE if stores else loop.tail(span.stop - start, lanes), False)
        code.set(start, span.stop)
    return start
