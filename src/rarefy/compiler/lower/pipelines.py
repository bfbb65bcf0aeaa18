"""Shares a loop that runs in order among threads, where its trips' dependences allow.

Two trips conflict if one reads the row that the other writes. The trips are cut into chunks
wherever no conflict is closer than `gap`, such as between the planes of a grid. Threads take the
chunks in order, and each follows the one before it just far enough behind:

    chunk 0   ##########################
    chunk 1      ##########################        waits for the trips of chunk 0 that it needs
    chunk 2                             ##########################

Every trip reads what it would have read on one thread, so the result has the same bits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rarefy.base.dtypes import INT64
from rarefy.compiler.algebra.expr import Size
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.interface import Allocation
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines.streams import waiting
from rarefy.compiler.schedule.tree import Pipeline
from rarefy.formats.kinds import Span
from rarefy.loops.builder import atomic_load
from rarefy.loops.values import FALSE, ZERO, Value, greatest, index, least, select

_DONE = 2**62  # as a chunk's progress, which is otherwise the trip that it has got to
_LINE = 8  # words, so that no two chunks' progress shares a cache line
_PATIENCE = 2500  # looks at another chunk's progress, of which the last 500 give the core away


class _Table(NamedTuple):
    """The rows of a pipeline's table, each with an element for each trip."""

    need: Value  # the last trip of the chunk before that must be over by this trip, or -1
    start: Value  # of the trip's chunk
    end: Value  # at a chunk's start: where it ends
    far: Value  # at a chunk's start: the start of the latest other chunk that it needs, or -1


def _table(phase: Phase, pipeline: Pipeline) -> _Table:
    values, trips = phase.values(pipeline.table), phase.size(pipeline.index.extent)
    return _Table(
        *(phase.code.let(name, values + trips * n) for n, name in enumerate(_Table._fields))
    )


def progress(pipeline: Pipeline) -> Allocation:
    """Chunks start `gap` trips apart or more, so a chunk's start tells its place here."""
    sizes = pipeline.index.extent.blocks(pipeline.gap), Size(None, _LINE)
    return Allocation(buffer_name(pipeline.table.tensor, "progress"), INT64, sizes, True)


def inspect(phase: Phase, pipeline: Pipeline) -> None:
    """Fill the table. If threads would mostly wait for each other, all the trips are one chunk."""
    code, table, trips = phase.code, _table(phase, pipeline), phase.size(pipeline.index.extent)
    with code.when(trips > 0):
        _cut(phase, pipeline, table, trips)
        with code.when(index(table.end[0]) < trips):
            _find_needs(phase, pipeline, table)
            with code.when(_lag(phase, pipeline, table, trips) * 4 > trips * 3):
                code.store(table.end, 0, trips)


def _cut(phase: Phase, pipeline: Pipeline, table: _Table, trips: Value) -> None:
    code, reach = phase.code, table.need  # for now, the latest trip of each one's close conflicts
    with code.loop("t", 0, trips) as t:
        code.store(reach, t, t)
        code.store(table.far, t, -1)
    with _conflicts(phase, pipeline) as (early, late):
        close = select(late - early < pipeline.gap, late, ZERO)
        code.store(reach, early, greatest(index(reach[early]), close))
    start, covered = code.variable("start", 0), code.variable("covered", 0)
    with code.loop("t", 0, trips) as t:
        with code.when((covered < t) & (t - start >= pipeline.gap)):
            code.store(table.end, start, t)
            code.set(start, t)
        code.set(covered, greatest(covered, index(reach[t])))
        code.store(table.start, t, start)
        code.store(table.need, t, -1)
    code.store(table.end, start, trips)


def _find_needs(phase: Phase, pipeline: Pipeline, table: _Table) -> None:
    code = phase.code
    with _conflicts(phase, pipeline) as (early, late):
        ours, theirs = (code.let("start", index(table.start[t])) for t in (late, early))
        with code.when(theirs < ours):
            near, distant = code.branches(index(table.end[theirs]).eq(ours))
            with near:
                code.store(table.need, late, greatest(index(table.need[late]), early))
            with distant:
                code.store(table.far, ours, greatest(index(table.far[ours]), theirs))


def _lag(phase: Phase, pipeline: Pipeline, table: _Table, trips: Value) -> Value:
    """How far each chunk must stay behind the one before, in all. It also makes `need` rise."""
    code = phase.code
    total, begin, before = (code.variable(name, 0) for name in ("total", "begin", "before"))
    with code.repeat(begin < trips):
        end = code.let("end", index(table.end[begin]))
        need, lag = code.variable("need", -1), code.variable("lag", 0)
        with code.loop("t", code.let("first", begin), end) as t:
            code.set(need, greatest(need, index(table.need[t])))
            code.store(table.need, t, need)
            code.set(lag, greatest(lag, need - before - (t - begin)))
        code.set(total, total + lag + 2 * pipeline.stride)
        code.set(before, begin)
        code.set(begin, end)
    return total


@contextmanager
def _conflicts(phase: Phase, pipeline: Pipeline) -> Iterator[tuple[Value, Value]]:
    """Each entry of the pattern, as the trip that reads it and the one that writes its column."""
    code, pattern, trips = phase.code, pipeline.pattern, phase.size(pipeline.index.extent)
    row = pattern.axes[0].subscript
    with code.loop("t", 0, trips) as t:
        at = code.let("row", phase.subscript(row, {pipeline.index: t}))
        with code.loop("p", *phase.children(pattern, 1, Span(at, at + 1))) as p:
            column = index(phase.coordinates(pattern, 1)[p])
            other = code.let(
                "other", (column - phase.subscript(row, {})) * row.coefficient(pipeline.index)
            )
            with code.when((other >= 0) & (other < trips)):
                yield code.let("early", least(t, other)), code.let("late", greatest(t, other))


def pipelined(phase: Phase, pipeline: Pipeline, run: Callable[[Span], None]) -> None:
    """`run` writes the loop over some of the trips."""
    code, table, trips = phase.code, _table(phase, pipeline), phase.size(pipeline.index.extent)
    counters = phase.buffer(progress(pipeline).name, INT64)
    number, begin, before = (code.variable(name, 0) for name in ("number", "begin", "before"))
    # A long wait means that the cores are crowded. The first thread to meet one goes on alone.
    stalls, stays = code.let("stalls", counters + 1), code.variable("stays", FALSE)

    def counter(start: Value) -> Value:
        return code.let("counter", counters + start / pipeline.gap * _LINE)

    def wait(chunk: Value, trip: Value) -> Value:
        """Until the chunk that starts there has got past this trip."""
        theirs, seen, tries = counter(chunk), code.variable("seen", -1), code.variable("tries", 0)
        with waiting(code, seen <= trip):
            phase.poll()
            code.set(seen, atomic_load(theirs))
            code.set(tries, tries + 1)
        with code.when(tries > _PATIENCE, rare=True):
            code.set(stays, stays | code.atomic("add", stalls, 1).eq(0))
        return seen

    with phase.until_stopped() as done:
        with code.when(~stays & atomic_load(stalls).ne(0)):
            code.leave(done)
        taken = code.atomic("add", phase.frame + slots.NEXT_CHUNK, 1)
        with code.repeat((number < taken) & (begin < trips)):
            code.set(before, begin)
            code.set(begin, index(table.end[begin]))
            code.set(number, number + 1)
        with code.when(begin >= trips):
            code.leave(done)
        end, ours = code.let("end", index(table.end[begin])), counter(begin)
        with code.when((far := code.let("far", index(table.far[begin]))) >= 0):
            wait(far, index(_DONE - 1))
        seen = code.variable("seen", select(begin > 0, before, _DONE))
        with code.loop("first", code.let("from", begin), end, pipeline.stride) as first:
            last = code.let("last", least(first + pipeline.stride, end))
            with code.when((need := code.let("need", index(table.need[last - 1]))) >= seen):
                code.set(seen, wait(before, need))
            with code.block("loops"):
                run(Span(first, last))
            code.atomic("exchange", ours, last)
        # Chunks end in order, so one that is done vouches for all before it.
        with code.when(begin > 0):
            wait(before, index(_DONE - 1))
        code.atomic("exchange", ours, _DONE)
