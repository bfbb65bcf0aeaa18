"""The sink that is a counting sort on the result's first level: count, add up, then place."""

from __future__ import annotations

from collections.abc import Callable

from rarefy.base.dtypes import INT64
from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.appender import board_name, streams_of
from rarefy.compiler.lower.chunks import chunk_bounds
from rarefy.compiler.lower.elements import target_coords
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines import memory
from rarefy.compiler.lower.routines import streams as box
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.schedule.tree import Nest
from rarefy.formats.kinds import ROOT
from rarefy.loops import numbers
from rarefy.loops.types import WORDS
from rarefy.loops.values import Value, cast, index


def tallies_name(target: Access) -> str:
    """One histogram for each chunk. Adding them up turns them into write positions."""
    return buffer_name(target.tensor, "tallies")


def count_entries(phase: Phase) -> None:
    code, source = phase.code, phase.nest.body
    if not _is_copy_by_last_level(phase.nest):
        return _each_entry(phase, lambda at, coords, item: None)
    # Only the last coordinates matter, so the loops above them can be one.
    assert isinstance(source, Access)
    with phase.each_chunk() as chunk:
        bounds, tallies = chunk_bounds(phase, chunk), _own_tallies(phase, chunk)
        span = phase.descendants(source, int(bounds is not None), bounds or ROOT)
        with code.block("loops"), code.loop("p", *span) as at:
            bucket = code.let("bucket", phase.coordinates(source, len(source.axes) - 1)[at])
            code.store(tallies, bucket, tallies[bucket] + 1)
    return None


def _is_copy_by_last_level(nest: Nest) -> bool:
    source = nest.body
    if not isinstance(source, Access) or nest.limits or source.sparse_depth < len(source.axes):
        return False
    indices = [axis.subscript.bare for axis in source.axes]
    cut = nest.split is None or (nest.split == indices[0] and source.axes[0].level.kind.full)
    return (
        source.whole
        and cut
        and nest.target.free == source.free
        and nest.target.axes[0].subscript.bare == indices[-1]
    )


def place_entries(phase: Phase) -> None:
    code, target = phase.code, phase.nest.target
    *coordinates, values = (code.let("out", pointer) for pointer in _results(phase)[1:])

    def place(at: Value, coords: list[Value], item: Item) -> None:
        for pointer, coordinate in zip(coordinates, coords[1:], strict=True):
            code.store(pointer, at, coordinate)
        numbers.write(code, values, target.dtype, at, item.entry)

    _each_entry(phase, place)


def add_up(phase: Phase) -> None:
    """Runs on one thread, which reads the number of chunks but takes none."""
    code, side = phase.code, phase.size(phase.nest.target.axes[0].size)
    streams, tallies, board = streams_of(phase), _tallies(phase), _board(phase)

    def allocate(stream: int, length: Value) -> None:
        size = length * streams[stream].dtype.itemsize
        result = board + box.result_at(stream)
        with code.when(~memory.claim(code, phase.frame, size)):
            code.ret()
        with code.when(result[box.ADDRESS].eq(0) | (result[box.CAPACITY] < size)):
            address = code.call(memory.resize(), phase.frame, result[box.ADDRESS], size)
            with code.when(address.eq(0)):
                code.ret()
            code.store(result, box.ADDRESS, address)
            code.store(result, box.CAPACITY, size)
        code.store(result, box.LENGTH, length)

    allocate(0, side + 1)
    positions, total = code.let("positions", _results(phase)[0]), code.variable("total", 0)
    with code.loop("bucket", 0, side) as bucket:
        code.store(positions, bucket, total)
        with code.loop("chunk", 0, phase.chunks if phase.nest.split else 1) as chunk:
            count = code.let("count", index(tallies[chunk * side + bucket]))
            code.store(tallies, chunk * side + bucket, total)
            code.set(total, total + count)
    code.store(positions, side, total)
    with code.when(total > (1 << positions.type.element.bits - 1) - 1):
        memory.fail(code, phase.frame, slots.TOO_MANY_ENTRIES)
        code.ret()
    for stream in range(1, len(streams)):
        allocate(stream, total)


def _each_entry(phase: Phase, use: Callable[[Value, list[Value], Item], None]) -> None:
    code, nest = phase.code, phase.nest
    with phase.each_chunk() as chunk:
        writer = NestWriter(phase, chunk_bounds(phase, chunk))
        tallies = _own_tallies(phase, chunk)

        def visit(scope: Scope) -> None:
            item, coords = writer.evaluate(scope, nest.body), target_coords(phase, scope)
            with code.when(item.present):
                at = code.let("at", index(tallies[coords[0]]))
                code.store(tallies, coords[0], at + 1)
                use(at, coords, item)

        writer.run_nest(Scope({}, {}, {}), visit)


def _tallies(phase: Phase) -> Value:
    return phase.buffer(
        tallies_name(phase.nest.target), phase.index_type(phase.nest.target, "pos", 1)
    )


def _own_tallies(phase: Phase, chunk: Value) -> Value:
    side = phase.size(phase.nest.target.axes[0].size)
    return phase.code.let("tallies", _tallies(phase) + chunk * side)


def _board(phase: Phase) -> Value:
    return cast(phase.buffer(board_name(phase.nest.target), INT64), WORDS)


def _results(phase: Phase) -> list[Value]:
    return [
        cast(
            _board(phase)[box.result_at(n) + box.ADDRESS],
            numbers.memory_type(stream.dtype).pointer(),
        )
        for n, stream in enumerate(streams_of(phase))
    ]
