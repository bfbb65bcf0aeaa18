"""Runs a plan's steps on named buffers."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines import streams as box
from rarefy.compiler.lower.step import Lowered, lower
from rarefy.compiler.schedule.steps import Step
from rarefy.compiler.schedule.tree import Nest
from rarefy.runtime import budget, host, jit, pool, spares
from rarefy.runtime.buffers import adopt, too_large
from rarefy.runtime.entry import native_call
from rarefy.runtime.linker import Native
from rarefy.runtime.spares import Block

Buffers = dict[str, Array]

# In cycles. A shorter job would spend a real share of its time on these.
_RELEASE_GIL_FROM, _INTERRUPTIBLE_FROM = 20_000, 1_000_000
_SMALL = 1 << 16  # elements that cannot fail to fit
_MAPPED_FROM = 32 << 20  # bytes from which malloc maps fresh pages for every array


class TooManyEntries(Exception):
    """Positions need 64 bits."""


class _Compiled(NamedTuple):
    lowered: Lowered  # without its functions
    phases: tuple[tuple[Native, bool], ...]


@lru_cache(maxsize=1024)
def _compile(nest: Nest) -> _Compiled:
    lowered = lower(nest)
    phases = tuple((jit.load(function), shared) for function, shared in lowered.phases)
    return _Compiled(lowered._replace(phases=()), phases)


class Runnable:
    """One step with its sizes filled in. Calling it adds its result's buffers to `buffers`."""

    def __init__(self, step: Step, numbers: dict[str, int]) -> None:
        self._compiled = lowered, phases = _compile(step.nest)
        self._call, self._threads = native_call(), step.threads
        self._brief = step.cost < _RELEASE_GIL_FROM and step.threads == 1
        runner = 0 if self._brief else pool.runner()
        # A step that writes over its input could not be run again after an interruption.
        interruptible = step.cost >= _INTERRUPTIBLE_FROM and not step.nest.over
        rest = [step.chunks, budget.ADDRESS, runner, interruptible]
        symbols = lowered.signature.numbers
        self._words = [
            [native.address, step.threads if shared else 1, *rest] for native, shared in phases
        ]
        self._numbers = [numbers.get(symbol, symbol) for symbol in symbols]
        # Unless they hold the length of a buffer, the headers are the same for every call.
        self._headers = self._packed({}) if numbers.keys() >= set(symbols) else []
        names = lowered.signature.buffers
        self._arguments: Callable[[Buffers], Any] = (
            itemgetter(*names)
            if len(names) > 1
            else lambda buffers: [buffers[name] for name in names]
        )
        self._allocations = [(a, *a.length(numbers, step.chunks)) for a in lowered.allocations]
        self._blocks = [math.prod(size.value(numbers) for size in s.block) for s in lowered.streams]
        for block, stream in zip(self._blocks, lowered.streams, strict=True):
            if block * stream.dtype.itemsize > host.memory():
                raise too_large(block * stream.dtype.itemsize)
        self._aliases, self._repeatable = lowered.aliases, not step.nest.over
        self._last_sizes = [0] * len(lowered.streams)  # so that the next result fits at once
        self._repeated = False

    def __call__(self, buffers: Buffers) -> None:
        for ours, theirs in self._aliases:
            buffers[ours] = buffers[theirs]
        large, size = [], 0
        for (name, dtype, _, zeroed, _), length, per in self._allocations:
            count = length if per is None else length * len(buffers[per])
            if count < _SMALL:
                buffers[name] = np.zeros(count, dtype) if zeroed else np.empty(count, dtype)
            else:
                large.append((name, count, dtype, zeroed))
                size += count * dtype.itemsize
        granted = budget.refresh()
        if size:
            with budget.filling(size):
                for name, count, dtype, zeroed in large:
                    buffers[name] = self._large(count, dtype, zeroed)
                status = self._execute(buffers)
        else:
            status = self._execute(buffers)
        if status == slots.INTERRUPTED:  # and yet Python's handler raised nothing
            return self(buffers)
        if status == slots.NO_MEMORY and self._repeatable and budget.recovered(granted):
            return self(buffers)
        if status:
            raise TooManyEntries if status == slots.TOO_MANY_ENTRIES else too_large()
        self._repeated = True

    def shortcut(
        self, inputs: list[str], shape: tuple[int, ...]
    ) -> Callable[[list[Array]], Array] | None:
        """For a brief step with a dense result: the same call with the least Python around it."""
        lowered = self._compiled.lowered
        if (
            not self._brief
            or len(self._headers) != 1
            or len(self._allocations) != 1
            or lowered.streams
            or lowered.aliases
        ):
            return None
        ((allocation, length, _),) = self._allocations
        names = [*inputs, allocation.name]
        if length >= _SMALL or len(lowered.signature.buffers) < 2:
            return None
        arguments = itemgetter(*map(names.index, lowered.signature.buffers))
        call, (header,), dtype = self._call, self._headers, allocation.dtype
        allocate = np.zeros if allocation.zeroed else np.empty

        def run(arrays: list[Array]) -> Array:
            arrays.append(result := allocate(shape, dtype))
            if call(header, *arguments(arrays)):
                raise too_large()
            return result

        return run

    def _packed(self, buffers: Buffers) -> list[bytes]:
        numbers = [len(buffers[n]) if isinstance(n, str) else n for n in self._numbers]
        return [array("q", words + numbers).tobytes() for words in self._words]

    def _large(self, count: int, dtype: DType, zeroed: bool) -> Array:
        size = count * dtype.itemsize
        with suppress(MemoryError):
            if self._repeated and not zeroed and size >= _MAPPED_FROM:
                return adopt(spares.take(size), count, dtype, True)
            return np.zeros(count, dtype) if zeroed else np.empty(count, dtype)
        raise too_large(size)

    def _execute(self, buffers: Buffers) -> int:
        if self._threads > 1:
            pool.start(self._threads)
        return self._assemble(buffers) if self._blocks else self._run(buffers)

    def _run(self, buffers: Buffers) -> int:
        for header in self._headers or self._packed(buffers):
            if status := self._call(header, *self._arguments(buffers)):
                return status
        return slots.RUNNING

    def _assemble(self, buffers: Buffers) -> int:
        streams = self._compiled.lowered.streams
        board = buffers[self._allocations[0][0].name]
        results = board[box.result_at(0) : box.result_at(len(streams))].reshape(len(streams), -1)
        results[:, box.EXPECTED] = self._last_sizes
        try:
            for n, size in enumerate(self._last_sizes):
                if size >= spares.FROM:
                    with suppress(MemoryError):
                        results[n, [box.ADDRESS, box.CAPACITY]] = spares.take(size)
            if status := self._run(buffers):
                return status
            for n, (address, capacity, length, _) in enumerate(results.tolist()):
                results[n, box.ADDRESS] = 0
                (name, dtype, *_), count = streams[n], length * self._blocks[n]
                buffers[name] = adopt(Block(address, capacity), count, dtype, self._repeated)
                # A loop asks for room by an upper bound, so leave a little to spare.
                self._last_sizes[n] = length * 33 // 32 * self._blocks[n] * dtype.itemsize
        finally:
            for address in filter(None, results[:, box.ADDRESS].tolist()):
                spares.free(address)
        return slots.RUNNING
