"""The sink that is a counting sort on the result's first level: count, add up, then place.

In two passes, those three group the entries by ranges of that level, in streams of their own.
A fourth phase then sorts each range into the result.
"""

from __future__ import annotations

from collections.abc import Callable

from rarefy.base.dtypes import INT32, INT64
from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.appender import board_name, streams_of
from rarefy.compiler.lower.chunks import chunk_writer, share
from rarefy.compiler.lower.elements import target_coords
from rarefy.compiler.lower.interface import Stream
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines import memory
from rarefy.compiler.lower.routines import streams as box
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.schedule.tree import Bucket, Nest
from rarefy.formats.kinds import ROOT, Span
from rarefy.loops import numbers
from rarefy.loops.types import WORDS
from rarefy.loops.values import ZERO, Value, cast, greatest, index, intrinsic, least


def tallies_name(target: Access) -> str:
    """One histogram for each chunk. Adding them up turns them into write positions."""
    return buffer_name(target.tensor, "tallies")


def all_streams(phase: Phase) -> list[Stream]:
    """The result's. With ranges, then where each starts, and its entries with their keys."""
    own, target = streams_of(phase), phase.nest.target
    if not _ranges(phase):
        return own
    keys = Stream(buffer_name(target.tensor, "keys"), INT32)  # each within its range
    return [*own, *(stream._replace(name=stream.name + "_ranges") for stream in own), keys]


def count_entries(phase: Phase) -> None:
    code, source = phase.code, phase.nest.body
    if not _is_copy_by_last_level(phase.nest):
        return _each_entry(phase, lambda at, coords, item: None)
    # Only the last coordinates matter, so the loops above them can be one.
    assert isinstance(source, Access)
    with phase.each_chunk() as chunk:
        writer, tallies = chunk_writer(phase, chunk), _own_tallies(phase, chunk)
        bounds, shift = writer.chunk or writer.cut, _shift(phase)
        span = phase.descendants(source, int(bounds is not None), bounds or ROOT)
        with code.block("loops"), code.loop("p", *span) as at:
            bucket = code.let(
                "bucket", index(phase.coordinates(source, len(source.axes) - 1)[at]) >> shift
            )
            code.store(tallies, bucket, tallies[bucket] + 1)
    return None


def _is_copy_by_last_level(nest: Nest) -> bool:
    source = nest.body
    if not isinstance(source, Access) or nest.limits or source.sparse_depth < len(source.axes):
        return False
    indices = [axis.subscript.bare for axis in source.axes]
    by_rows = nest.split == indices[0] and source.axes[0].level.kind.full
    cut = nest.split is None or by_rows or nest.cut is not None
    return (
        source.whole
        and cut
        and nest.target.free == source.free
        and nest.target.axes[0].subscript.bare == indices[-1]
    )


def place_entries(phase: Phase) -> None:
    code, target = phase.code, phase.nest.target
    _, *coordinates, values = _results(phase, grouped=bool(_ranges(phase)))
    keys, low = (_keys(phase), (1 << _shift(phase)) - 1) if _ranges(phase) else (None, ZERO)

    def place(at: Value, coords: list[Value], item: Item) -> None:
        for pointer, coordinate in zip(coordinates, coords[1:], strict=True):
            code.store(pointer, at, coordinate)
        if keys is not None:
            code.store(keys, at, coords[0] & low)
        numbers.write(code, values, target.dtype, at, item.entry)

    _each_entry(phase, place)


def add_up(phase: Phase) -> None:
    """Runs on one thread, which reads the number of chunks but takes none."""
    code, side, ranges = phase.code, _buckets(phase), _ranges(phase)
    streams, tallies, board = all_streams(phase), _tallies(phase), _board(phase)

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

    allocate(0, phase.size(phase.nest.target.axes[0].size) + 1)
    if ranges:
        allocate(len(streams) // 2, side + 1)
    positions, total = _results(phase, bool(ranges))[0], code.variable("total", 0)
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
    for n, stream in enumerate(streams):
        if not stream.positions:
            allocate(n, total)


def sort_ranges(phase: Phase) -> None:
    """Each range counts in its own part of the result's positions, which then end up right."""
    code, target, shift = phase.code, phase.nest.target, _shift(phase)
    (starts, *grouped), (positions, *placed) = (_results(phase, flag) for flag in (True, False))
    keys, side = _keys(phase), phase.size(target.axes[0].size)
    with phase.each_chunk() as chunk:
        with code.when(chunk.eq(0)):
            code.store(positions, 0, 0)
        edges = Span(*(share(_buckets(phase), chunk + n, phase.chunks) for n in (0, 1)))
        with code.loop("range", *edges) as each:
            first, last = (code.let("key", least(each + n << shift, side)) for n in (0, 1))
            ends, own = code.let("ends", positions + (first + 1)), (ZERO, last - first)
            span = Span(*(code.let("edge", index(starts[each + n])) for n in (0, 1)))
            with code.loop("key", *own) as key:
                code.store(ends, key, 0)
            with code.loop("p", *span) as p:
                code.store(ends, keys[p], ends[keys[p]] + 1)
            total = code.variable("total", span[0])
            with code.loop("key", *own) as key:
                count = code.let("count", index(ends[key]))
                code.store(ends, key, total)
                code.set(total, total + count)
            with code.loop("p", *span) as p:
                at = code.let("at", index(ends[key := code.let("key", keys[p])]))
                code.store(ends, key, at + 1)
                for source, result in zip(grouped[:-1], placed[:-1], strict=True):
                    code.store(result, at, source[p])
                value = numbers.read(grouped[-1], target.dtype, p)
                numbers.write(code, placed[-1], target.dtype, at, value)


def _each_entry(phase: Phase, use: Callable[[Value, list[Value], Item], None]) -> None:
    code, nest = phase.code, phase.nest
    with phase.each_chunk() as chunk:
        writer, tallies, shift = (
            chunk_writer(phase, chunk),
            _own_tallies(phase, chunk),
            _shift(phase),
        )

        def visit(scope: Scope) -> None:
            item, coords = writer.evaluate(scope, nest.body), target_coords(phase, scope)
            with code.when(item.present):
                at = code.let("at", index(tallies[bucket := coords[0] >> shift]))
                code.store(tallies, bucket, at + 1)
                use(at, coords, item)

        writer.run_nest(Scope({}, {}, {}), visit)


def _tallies(phase: Phase) -> Value:
    return phase.buffer(
        tallies_name(phase.nest.target), phase.index_type(phase.nest.target, "pos", 1)
    )


def _own_tallies(phase: Phase, chunk: Value) -> Value:
    return phase.code.let("tallies", _tallies(phase) + chunk * _buckets(phase))


def _ranges(phase: Phase) -> int:
    assert isinstance(phase.nest.sink, Bucket)
    return phase.nest.sink.ranges


def _buckets(phase: Phase) -> Value:
    return (
        index(ranges) if (ranges := _ranges(phase)) else phase.size(phase.nest.target.axes[0].size)
    )


def _shift(phase: Phase) -> Value:
    """A coordinate's bucket is its high bits."""
    if not (ranges := _ranges(phase)):
        return ZERO
    bits = 64 - intrinsic("clz", greatest(phase.size(phase.nest.target.axes[0].size) - 1, 1))
    return phase.code.let("shift", greatest(bits - (ranges.bit_length() - 1), 0))


def _board(phase: Phase) -> Value:
    return cast(phase.buffer(board_name(phase.nest.target), INT64), WORDS)


def _results(phase: Phase, grouped: bool) -> list[Value]:
    count = len(streams_of(phase))
    return [_address(phase, n + count * grouped) for n in range(count)]


def _keys(phase: Phase) -> Value:
    return _address(phase, len(all_streams(phase)) - 1)


def _address(phase: Phase, stream: int) -> Value:
    type_ = numbers.memory_type(all_streams(phase)[stream].dtype).pointer()
    return phase.code.let("out", cast(_board(phase)[box.result_at(stream) + box.ADDRESS], type_))
