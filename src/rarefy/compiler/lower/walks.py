"""Loops with one source of coordinates: a range, or one sparse level."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.lower.blocks import Blocks
from rarefy.compiler.lower.cursors import END, reach_of
from rarefy.compiler.lower.loop import Body, LoopWriter, in_tile
from rarefy.compiler.lower.routines.search import gallop
from rarefy.compiler.schedule.tree import Tiled, Unrolled, Vector, Walk
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Tile,
    Value,
    floor_divide,
    from_lanes,
    index,
    known,
    least,
    load,
    ramp,
    select,
)


def counted(loop: LoopWriter, body: Body) -> None:
    code, lanes, start, stop = loop.code, loop.lanes, loop.start, loop.stop
    run = loop.loop.run
    if isinstance(run, Tiled):
        return _tiled(loop, run.rows, body)
    short = isinstance(run, Unrolled) or (isinstance(run, Vector) and run.unrolled)
    whole = (
        stop if lanes == 1 else code.let("whole", start + floor_divide(stop - start, lanes) * lanes)
    )
    with _tallied(loop, Span(start, stop), body) as trip:
        with (
            _strips(loop, Span(start, whole)) as strip,
            code.loop(loop.i.name, *strip, lanes, unrolled=short) as value,
        ):
            trip(loop.enter(ramp(value, 1, lanes) if lanes > 1 else value, {}))
        if lanes > 1:
            _last_lanes(loop, whole, trip)
    return None


def _tiled(loop: LoopWriter, rows: int, body: Body) -> None:
    """The last tile has spare rows, so that no second form of the body is needed."""
    even = (count := known(loop.stop - loop.start)) is not None and not count % rows
    with loop.code.loop(loop.i.name, loop.start, loop.stop, rows) as first:
        last = (
            index(rows - 1) if even else loop.code.let("last", least(loop.stop - first, rows) - 1)
        )
        tile = Tile(first.type, first, index(1), ZERO, rows, last)
        body(in_tile(loop.scope._replace(rows=(loop.i, tile))))


def _last_lanes(loop: LoopWriter, whole: Value, body: Body) -> None:
    code, lanes, start, stop = loop.code, loop.lanes, loop.start, loop.stop
    if (left := known(stop - whole)) is not None and left <= 0:
        return
    # A fold's accumulator has a fixed number of lanes, but a result's loop can end in fewer.
    # Always a power of two: LLVM would carry any other vector around a loop as scalars.
    # And never a scalar, which would round differently from the code for any extent.
    if left is not None and loop.i in loop.phase.nest.order:
        lanes = 1 << max(left - 1, 1).bit_length()
    with code.when((whole < stop) & (start < stop)):
        tail = TRUE if left == lanes else loop.tail(stop - whole, lanes)
        scope = loop.enter(ramp(whole, 1, lanes), {})
        body(scope._replace(tail=tail, readable=tail))


def walked(loop: LoopWriter, access: Access, span: Span, body: Body) -> None:
    # A walk that may stop early does not know its trips ahead.
    with _tallied(loop, span, body) if loop.covered(access) else nullcontext(body) as trip:
        _walk(loop, access, span, trip)


def _walk(loop: LoopWriter, access: Access, span: Span, body: Body) -> None:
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

    def step(at: Value) -> None:
        distance = index(coordinates[at]) - reach.low
        value = code.let(loop.i.name, floor_divide(distance, reach.step))
        with code.when(FALSE if covered else value >= loop.stop):
            code.leave(done)
        with code.when(TRUE if reach.step == 1 else (value * reach.step).eq(distance)):
            body(loop.enter(value, loop.at(access, at)))

    with code.block("done") as done:
        for n in range(peeled):
            with code.when(stop - first <= n):
                code.leave(done)
            step(code.let("p", first + n))
        rest = Span(first + peeled, stop)
        with (
            _strips(loop, rest) if covered and loop.lanes == 1 else nullcontext(rest) as strip,
            code.loop("p", *strip) as at,
        ):
            step(at)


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

    def step(start: Value, tail: Value) -> None:
        value = code.let(
            loop.i.name, from_lanes(index(coordinates[start + n]) for n in range(lanes))
        )
        scope = loop.enter(value, loop.at(access, ramp(start, 1, lanes)))
        body(scope._replace(tail=tail))

    start = code.variable("p", span.start)
    with (
        _strips(loop, Span(span.start, span.stop - lanes)) as strip,
        code.repeat(start < strip.stop),
    ):
        step(code.let("p", start), TRUE)
        code.set(start, start + lanes)
    with code.when(start <= last):
        step(code.let("p", start), TRUE if stores else loop.tail(span.stop - start, lanes))
        code.set(start, span.stop)
    return start


def _blocks(loop: LoopWriter) -> Blocks | None:
    blocks = loop.scope.blocks
    return blocks if blocks and blocks.innermost is loop.loop else None


def _strips(loop: LoopWriter, span: Span) -> AbstractContextManager[Span]:
    return blocks.strips(span, loop.lanes) if (blocks := _blocks(loop)) else nullcontext(span)


@contextmanager
def _tallied(loop: LoopWriter, span: Span, body: Body) -> Iterator[Body]:
    """Counts all the trips of a long sum's loop at once. Gives the body to call in their place."""
    if (blocks := _blocks(loop)) is None:
        yield body
    else:
        yield lambda scope: body(scope._replace(in_strips=True))
        blocks.passed(floor_divide(span.stop - span.start + (loop.lanes - 1), loop.lanes))
