"""Builds sparse levels from entries that arrive in order.

Levels come in groups: some dense ones, then a compressed one with its singletons. An entry of
a group is appended only once something below it has been, so no fibre is left empty.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rarefy.base.dtypes import INT64
from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.chunks import own_part
from rarefy.compiler.lower.interface import Stream
from rarefy.compiler.lower.largest import Selection
from rarefy.compiler.lower.nest import NestWriter
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines import streams as box
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.schedule.tree import Epilogue
from rarefy.formats.kinds import Largest, Span
from rarefy.loops import numbers
from rarefy.loops.numbers import memory_type
from rarefy.loops.types import I64, WORDS
from rarefy.loops.values import TRUE, ZERO, Value, Var, cast, index, least


def board_name(target: Access) -> str:
    return buffer_name(target.tensor, "board")


def streams_of(phase: Phase) -> list[Stream]:
    target, streams = phase.nest.target, []
    for depth, axis in enumerate(target.axes):
        kind = axis.level.kind
        for part in ["pos"] * kind.has_positions + ["crd"] * kind.has_coordinates:
            name, dtype = (
                buffer_name(target.tensor, part, depth),
                phase.index_type(target, part, depth),
            )
            streams.append(Stream(name, dtype, positions=part == "pos"))
    block = tuple(axis.size for axis in target.axes[target.sparse_depth :])
    return [*streams, Stream(buffer_name(target.tensor, "values"), target.dtype, block)]


class _Buffers:
    """Streams that grow in step."""

    def __init__(self, appender: Appender, numbers: list[int]) -> None:
        self.appender, self.numbers, code = appender, numbers, appender.phase.code
        self.count = code.variable("count", 0)
        self.capacity = code.variable("capacity", 0)
        types = (memory_type(appender.streams[n].dtype).pointer() for n in numbers)
        names = (appender.streams[n].name for n in numbers)
        self.pointers = [
            code.variable(name, cast(ZERO, t)) for name, t in zip(names, types, strict=True)
        ]
        self._grow(index(1))

    def reserve(self, needed: Value) -> None:
        with self.appender.phase.code.when(needed > self.capacity, rare=True):
            self._grow(needed)

    def _grow(self, needed: Value) -> None:
        phase, staging = self.appender.phase, self.appender.staging
        capacities = [
            phase.code.call(box.reserve(), phase.frame, staging, n, needed) for n in self.numbers
        ]
        phase.code.set(self.capacity, least(*capacities))
        phase.abort_if(self.capacity < 0)
        for n, pointer in zip(self.numbers, self.pointers, strict=True):
            phase.code.set(pointer, box.private_buffer(staging, n)[0])


class _Group(NamedTuple):
    dense: range
    sparse: range
    ends: _Buffers  # where each segment ends
    entries: _Buffers
    closed: Var  # the number of entries in the segments that have ended


class Appender:
    def __init__(self, phase: Phase) -> None:
        self.phase, self.code, self.target = phase, phase.code, phase.nest.target
        self.streams = streams_of(phase)
        self.block = phase.volume(self.target, self.target.sparse_depth)
        self.board = cast(phase.buffer(board_name(self.target), INT64), WORDS)
        self.staging = self.code.array("staging", I64, box.staging_words(len(self.streams)))
        self.code.store(self.staging, box.STREAMS, len(self.streams))
        self.code.store(self.staging, box.BOARD, self.board)
        for n, stream in enumerate(self.streams):
            width = index(stream.dtype.itemsize) * (self.block if n + 1 == len(self.streams) else 1)
            self.code.store(box.record(self.staging, n), box.WIDTH, width)
            if stream.positions:
                self.code.store(box.record(self.staging, n), box.COUNTS, n + 2)
        last = self.target.axes[-1].level.kind
        self.selection = Selection(phase, last.count) if isinstance(last, Largest) else None

    def begin(self, chunk: Value, bounds: Span | None) -> None:
        target, phase = self.target, self.phase
        self.groups: list[_Group] = []
        starts = [n for n, axis in enumerate(target.axes) if axis.level.kind.has_positions]
        stream = dense_from = 0
        for start in starts:
            stop = next(n + 1 for n in range(start, len(target.axes)) if not target.repeats(n))
            entries = list(range(stream + 1, stream + 1 + stop - start + (start == starts[-1])))
            buffers = _Buffers(self, [stream]), _Buffers(self, entries)
            self.groups.append(
                _Group(
                    range(dense_from, start),
                    range(start, stop),
                    *buffers,
                    self.code.variable("closed", 0),
                )
            )
            stream, dense_from = entries[-1] + 1, stop
        # The segments of the first group that this chunk is to end.
        top = self.groups[0].dense
        if bounds is not None and any(phase.nest.split in target.loops[n] for n in top):
            first, last = own_part(phase, bounds, top.stop)
        else:  # all share one segment, which the last of them ends
            first, last = (
                ZERO,
                phase.volume(target, 0, top.stop) * index((chunk + 1).eq(phase.chunks)),
            )
        self.first, self.segments = (
            self.code.let("first", first),
            self.code.let("segments", last - first),
        )
        self.groups[0].ends.reserve(self.segments)
        if self.selection:
            self.selection.begin()

    @property
    def entries(self) -> _Buffers:
        return self.groups[-1].entries

    @property
    def values(self) -> Value:
        return self.entries.pointers[-1]

    def push(self, coords: Sequence[Value], kept: Value = TRUE) -> None:
        """Append an entry of the last group. There is room, and its value is in place."""
        if epilogue := self.phase.nest.epilogue:
            kept = kept & self._finished(epilogue, coords)
        if self.selection:
            kept = self.selection.admits(self.values, self.entries.count, kept)
        self._push(self.groups[-1], coords, kept)

    def finish(self, level: int, coords: Sequence[Value]) -> None:
        """Nothing more will come below the coordinates up to this level."""
        if level == len(self.target.axes) - 2:
            self._select()
        for n, group in reversed(list(enumerate(self.groups))):
            if level == group.sparse.start - 1 and (n or any(self.target.loops[: level + 1])):
                self._end_segment(n, coords)
            if level == group.sparse.stop - 1 and n + 1 < len(self.groups):
                below = self.groups[n + 1]
                each = self.phase.volume(self.target, below.dense.start, below.dense.stop)
                with self.code.when(below.ends.count > group.entries.count * each):
                    self._end_empty(below, (group.entries.count + 1) * each)
                    group.entries.reserve(group.entries.count + 1)
                    self._push(group, coords)

    def end(self, chunk: Value) -> None:
        code, top = self.code, self.groups[0]
        self._select()
        code.set(top.closed, top.entries.count)
        self._end_empty(top, self.segments)
        lengths = code.let("lengths", box.lengths(self.board, len(self.streams), chunk))
        for group in self.groups:
            for buffers in (group.ends, group.entries):
                for n in buffers.numbers:
                    code.store(lengths, n, buffers.count)
        self.post(chunk)

    def post(self, chunk: Value) -> None:
        self.code.call(box.post(), self.phase.frame, self.board, self.staging, chunk)

    def _finished(self, epilogue: Epilogue, coords: Sequence[Value]) -> Value:
        """Replace the total by what the epilogue makes of it, and tell if that is an entry."""
        writer, body, at = NestWriter(self.phase), epilogue.body, self.entries.count
        total = numbers.named(self.code, "total", numbers.read(self.values, body.dtype, at))
        bound = {i: c for i, c in zip(epilogue.indices, coords, strict=True) if i is not None}
        scope = Scope(bound, {}, {epilogue.fold: Item(total, TRUE, total)})
        item = writer.evaluate(writer.descend(scope, body), body)
        numbers.write(self.code, self.values, body.dtype, at, item.entry)
        return item.present

    def _select(self) -> None:
        if self.selection:
            self.selection.close(self.entries.pointers[0], self.values, self.entries.count)

    def _push(self, group: _Group, coords: Sequence[Value], kept: Value = TRUE) -> None:
        for level, pointer in zip(group.sparse, group.entries.pointers, strict=False):
            self.code.store(pointer, group.entries.count, coords[level])
        self.code.set(group.entries.count, group.entries.count + index(kept))

    def _end_segment(self, n: int, coords: Sequence[Value]) -> None:
        code, group = self.code, self.groups[n]
        segment = self.groups[n - 1].entries.count if n else ZERO
        for level in group.dense:
            segment = segment * self.phase.size(self.target.axes[level].size) + coords[level]
        segment = code.let("segment", segment if n else segment - self.first)
        with code.when(group.entries.count > group.closed if n else index(0).eq(0)):
            if n:
                group.ends.reserve(segment + 1)
            if group.dense:
                with code.when(group.ends.count < segment, rare=True):
                    self._fill(group, segment)
            code.store(group.ends.pointers[0], segment, group.entries.count)
            code.set(group.ends.count, segment + 1)
            code.set(group.closed, group.entries.count)

    def _end_empty(self, group: _Group, stop: Value) -> None:
        if group.dense or group is self.groups[0]:
            group.ends.reserve(stop)
            self._fill(group, stop)
            self.code.set(group.ends.count, stop)

    def _fill(self, group: _Group, stop: Value) -> None:
        with self.code.loop("empty", group.ends.count, stop) as segment:
            self.code.store(group.ends.pointers[0], segment, group.closed)
