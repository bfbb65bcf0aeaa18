"""Workspaces: they take coordinates in any order, and give them back sorted and unique."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines import memory, records
from rarefy.compiler.lower.routines.ordering import PADDING, bitmap_words, order_keys, scan_flags
from rarefy.compiler.lower.routines.sorting import sort
from rarefy.compiler.schedule.tree import Workspace
from rarefy.loops.numbers import memory_type
from rarefy.loops.types import I32, I64, U8, U32, U64, WORDS, Type
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Value,
    bitcast,
    cast,
    greatest,
    index,
    intrinsic,
    known,
    load,
    packed,
    ramp,
    select,
)


class Slot(NamedTuple):
    values: Value
    number: Value
    fresh: Value


class Drained(NamedTuple):
    slot: Slot
    coords: list[Value]
    last_of: list[Value]  # for each level, whether the next entry differs there or above


class _Keys:
    """Coordinates as words that sort in the same order: one each, or bit fields of one."""

    def __init__(self, phase: Phase, sides: list[Value], packed: bool) -> None:
        self.shifts: list[Value] = [ZERO]
        self.packed, self.words = packed, 1 if packed else len(sides)
        for side in reversed(sides[1:] if packed else []):
            if (length := known(side)) is not None:
                bits = index(max(length - 1, 0).bit_length())
            else:
                leading = index(intrinsic("clz", cast(greatest(side - 1, 1), U64)))
                bits = select(side > 1, 64 - leading, 0)
            self.shifts.insert(0, phase.code.let("shift", self.shifts[0] + bits))

    def pack(self, coords: Sequence[Value]) -> list[Value]:
        if not self.packed:
            return list(coords)
        key: Value = ZERO
        for coordinate, shift in zip(coords, self.shifts, strict=True):
            key |= coordinate << shift
        return [key]

    def unpack(self, key: list[Value]) -> list[Value]:
        if not self.packed:
            return key
        lower = [key[0], *(key[0] & (1 << shift) - 1 for shift in self.shifts[:-1])]
        return [word >> shift for word, shift in zip(lower, self.shifts, strict=True)]

    def changes(self, key: list[Value], following: list[Value], final: Value) -> list[Value]:
        flags = [final]
        for ours, theirs in zip(self.unpack(key), self.unpack(following), strict=True):
            flags.append(flags[-1] | ours.ne(theirs))
        return flags[1:]


class DenseWorkspace:
    """An array with a slot and a flag for each key.

    The keys in use are either listed as they come and ordered later, or found by scanning the
    flags, which needs no list but takes time in the number of slots.
    """

    def __init__(self, phase: Phase, sides: list[Value], block: Value, kind: Workspace) -> None:
        self.phase, self.code = phase, phase.code
        self.scanning, self.grouped = kind is not Workspace.DENSE, kind is Workspace.GROUPED
        dtype = phase.nest.target.dtype
        with phase.prologue:
            self.keys = _Keys(phase, sides, True)
            self.side = side = self.code.let("side", sides[0] << self.keys.shifts[0])
            self.used = self.code.variable("used", 0)
        element = memory_type(dtype)
        self.values = phase.scratch(
            "workspace", element, side * block * (dtype.itemsize // element.size)
        )
        self.seen = phase.scratch("seen", U8, side + PADDING)
        self.groups = self.seen
        self.ordered = phase.scratch("ordered", I32, side + PADDING)
        if self.grouped:
            self.groups = phase.scratch("groups", U8, (side >> 6) + 1 + PADDING)
        if not self.scanning:
            self.added = phase.scratch("added", I32, side + PADDING)
            self.bitmap = phase.scratch("bitmap", U64, bitmap_words(side))

    def slot(self, coords: Sequence[Value]) -> Slot:
        code = self.code
        key = code.let("key", self.keys.pack(coords)[0])
        fresh = code.let("fresh", index(self.seen[key]) ^ 1)
        code.store(self.seen, key, 1)
        if self.grouped:
            code.store(self.groups, key >> 6, 1)
        if not self.scanning:  # no branch: a key that is not new is overwritten by the next
            code.store(self.added, self.used, key)
        code.set(self.used, 1 if self.scanning else self.used + fresh)
        return Slot(self.values, key, fresh.ne(0))

    @contextmanager
    def drain(self, reserve: Callable[[Value], None]) -> Iterator[Drained]:
        code, count = self.code, self.code.let("used", self.used)
        with code.when(count > 0):
            if self.scanning:
                count = code.call(
                    scan_flags(self.grouped), self.seen, self.groups, self.ordered, self.side
                )
            else:
                order = order_keys(self.phase.nest.vector_bytes)
                code.call(order, self.added, self.ordered, count, self.side, self.bitmap)
            reserve(count)
            with code.loop("n", 0, count) as n:
                key = code.let("key", index(self.ordered[n]))
                if not self.scanning:
                    code.store(self.seen, key, 0)
                changes = self.keys.changes([key], [index(self.ordered[n + 1])], (n + 1).eq(count))
                yield Drained(Slot(self.values, key, TRUE), self.keys.unpack([key]), changes)
            code.set(self.used, 0)

    def close(self) -> None:
        """The phase frees its scratch memory itself."""


class UnflaggedWorkspace:
    """Floating sums that start at -0.0, which no term or total can be once 0.0 is added to each.

    A term then costs one store. Draining scans the sums in vectors, and `wanted` tells the lanes
    that are worth a closer look, so that `topk` passes over most of a row at the speed of memory.
    """

    def __init__(self, phase: Phase, side: Value, wanted: Callable[[Value], Value]) -> None:
        self.code, self.side, self.wanted = phase.code, side, wanted
        element = memory_type(phase.nest.target.dtype)
        self.lanes = phase.nest.vector_bytes // element.size
        self.values = phase.scratch("workspace", element, side + self.lanes)
        with (
            self.code.when(cast(self.values, I64).ne(0)),
            self.code.loop("n", 0, side + self.lanes) as n,
        ):
            self.code.store(self.values, n, -0.0)

    def slot(self, coords: Sequence[Value]) -> Slot:
        return Slot(self.values, coords[0], FALSE)

    @contextmanager
    def drain(self, reserve: Callable[[Value], None]) -> Iterator[Drained]:
        code, bits = self.code, self.values.type.element.bits
        with code.loop("n", 0, self.side, self.lanes) as n:
            at = ramp(n, 1, self.lanes)
            sums = code.let("sums", self.values[at])
            touched = bitcast(sums, Type("uint", bits)).ne(1 << bits - 1)
            left = code.variable("left", cast(packed(touched & self.wanted(sums)), U32))
            with code.repeat(left.ne(0)):
                reserve(index(1))
                key = code.let("key", n + index(intrinsic("ctz", left)))
                code.set(left, left & left - 1)
                yield Drained(Slot(self.values, key, TRUE), [key], [])
            code.store(self.values, at, -0.0)

    def close(self) -> None:
        """The phase frees its scratch memory itself."""


class ListWorkspace:
    """A list that grows with the entries. If `hashed`, a key that comes again gets its old slot."""

    def __init__(
        self, phase: Phase, sides: list[Value], block: Value, packed: bool, hashed: bool
    ) -> None:
        self.phase, self.code, self.hashed = phase, phase.code, hashed
        self.keys = _Keys(phase, sides, packed)
        self.state = self.code.array("records", I64, records.STATE_WORDS)
        self.code.store(self.state, records.RECORD_BYTES, 8 * (self.keys.words + 1))
        self.code.store(self.state, records.VALUE_BYTES, block * phase.nest.target.dtype.itemsize)
        self.count = self.state[records.COUNT]

    def slot(self, coords: Sequence[Value]) -> Slot:
        code, key = self.code, self.keys.pack(coords)
        before = code.let("before", self.count)
        with code.when(before.eq(self.state[records.CAPACITY]), rare=True):
            self.phase.abort_if(code.call(records.grow(), self.phase.frame, self.state).eq(0))
        if not self.hashed:
            return Slot(self._values(), records.append(code, self.state, key), TRUE)
        number = code.call(records.find(len(key)), self.state, *key)
        return Slot(self._values(), number, number.eq(before))

    @contextmanager
    def drain(self, reserve: Callable[[Value], None]) -> Iterator[Drained]:
        code, words = self.code, self.keys.words
        count = code.let("used", self.count)
        with code.when(count > 0):
            reserve(count)
            ordered = cast(code.call(sort(words), self.state), WORDS)
            with code.loop("n", 0, count) as n:
                record, more = code.let("record", ordered + n * (words + 1)), n + 1 < count
                key = [code.let("key", record[word]) for word in range(words)]
                following = [load(record, words + 1 + word, more) for word in range(words)]
                slot = Slot(self._values(), code.let("slot", record[words]), TRUE)
                yield Drained(slot, self.keys.unpack(key), self.keys.changes(key, following, ~more))
            code.store(self.state, records.COUNT, 0)
            code.store(self.state, records.BUCKETS, 0)

    def close(self) -> None:
        for field in (records.RECORDS, records.VALUES, records.TABLE):
            memory.release(self.code, self.state[field])

    def _values(self) -> Value:
        element = memory_type(self.phase.nest.target.dtype)
        return self.code.let("workspace", cast(self.state[records.VALUES], element.pointer()))
