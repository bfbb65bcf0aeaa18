"""Runs a plan's steps on named buffers."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.interface import Allocation, Lowered
from rarefy.compiler.lower.routines import frame as slots
from rarefy.compiler.lower.routines import streams as box
from rarefy.formats.kinds import Kind
from rarefy.runtime import budget, host, jit, pool, spares
from rarefy.runtime.buffers import adopt, aligned, realigned, too_large
from rarefy.runtime.entry import native_call
from rarefy.runtime.spares import Block

Buffers = dict[str, Array]
_Large = tuple[str, int, DType, bool]  # an array's name, its length, its type, and if it is zeroed

# In cycles. A shorter job would spend a real share of its time on these.
_RELEASE_GIL_FROM, _INTERRUPTIBLE_FROM = 20_000, 1_000_000
_SMALL = 1 << 16  # elements that cannot fail to fit
_SLOW_TO_FILL = 4 << 20  # bytes that other threads must count as used while they are written
_ALIGNED_FROM = 1 << 12  # elements that repay a start on a cache line
_CYCLES_PER_BYTE = 4  # of an operand, from which a step repays a copy that has such a start
_MAPPED_FROM = 32 << 20  # bytes from which malloc maps fresh pages for every array


class TooManyEntries(Exception):
    """Positions need 64 bits."""


class StepCode(NamedTuple):
    """All that is needed to run a step, with no tree."""

    tensor: str
    lowered: Lowered  # without its functions
    phases: tuple[jit.Code, ...]
    cost: float
    threads: int
    chunks: int
    over: str | None  # the tensor whose values it writes over
    built: tuple[Kind, ...]  # the result's levels, as it makes them
    borrows: bool  # those levels are an operand's
    in_vectors: tuple[str, ...]  # the dense buffers whose rows it reads or writes in whole vectors


class Sizes(NamedTuple):
    """What the numbers of one call make of a step."""

    numbers: list[int | str]  # a name stands for the length of that buffer
    headers: list[bytes]  # none if they hold such a length, and so differ from call to call
    allocations: list[tuple[Allocation, int, str | None]]
    blocks: list[int]  # the elements in each item of each stream

    @property
    def identity(self) -> tuple[Any, ...]:
        return *self.numbers, *(length for _, length, _ in self.allocations)


class Runnable:
    """One step's machine code. Running it adds its result's buffers to `buffers`."""

    def __init__(self, step: StepCode, phases: Sequence[jit.Linked]) -> None:
        self._step, self._lowered, self._phases = step, step.lowered, phases
        self._call, self._threads = native_call(), step.threads
        self.brief = step.cost < _RELEASE_GIL_FROM and step.threads == 1
        self.values, self.makes = buffer_name(step.tensor, "values"), step.lowered.makes
        self.identity = step.phases, step.chunks, *self.makes, *step.lowered.signature.buffers
        runner = 0 if self.brief else pool.runner()
        # A step that writes over its input could not be run again after an interruption.
        interruptible = step.cost >= _INTERRUPTIBLE_FROM and not step.over
        rest = [step.chunks, budget.ADDRESS, runner, interruptible]
        self._words = [
            [phase.address, step.threads if shared else 1, *rest]
            for phase, shared in zip(phases, step.lowered.shared, strict=True)
        ]
        names = step.lowered.signature.buffers
        self._arguments: Callable[[Buffers], Any] = (
            itemgetter(*names)
            if len(names) > 1
            else lambda buffers: [buffers[name] for name in names]
        )
        self._last_sizes = [0] * len(step.lowered.streams)  # so that the next result fits at once
        self._repeated = False
        written = {*self.makes, buffer_name(step.over or "", "values")}
        self._rows = [name for name in step.in_vectors if name not in written and not self.brief]
        # The caller alone makes the copy, so it is weighed against what two threads would do.
        share = step.cost * min(2 / step.threads, 1)
        self._most_copied = min(share / _CYCLES_PER_BYTE, host.caches().last)

    def sized(self, known: dict[str, int]) -> Sizes:
        lowered, chunks = self._lowered, self._step.chunks
        numbers = [known.get(symbol, symbol) for symbol in lowered.signature.numbers]
        blocks = [math.prod([size.value(known) for size in s.block]) for s in lowered.streams]
        if blocks and (size := blocks[-1] * lowered.streams[-1].dtype.itemsize) > host.memory():
            raise too_large(size)
        return Sizes(
            numbers,
            [] if str in map(type, numbers) else self._packed(numbers, {}),
            [(a, *a.length(known, chunks)) for a in lowered.allocations],
            blocks,
        )

    def run(self, sizes: Sizes, buffers: Buffers) -> None:
        for ours, theirs in self._lowered.aliases:
            buffers[ours] = buffers[theirs]
        large, size = [], 0
        for (name, dtype, _, zeroed, _), length, per in sizes.allocations:
            count = length if per is None else length * len(buffers[per])
            if _ALIGNED_FROM <= count < _SMALL and name in self._step.in_vectors:
                buffers[name] = aligned(count, dtype, zeroed)
            elif count < _SMALL:
                buffers[name] = np.zeros(count, dtype) if zeroed else np.empty(count, dtype)
            else:
                large.append((name, count, dtype, zeroed))
                size += count * dtype.itemsize
        granted = budget.refresh()
        if size >= _SLOW_TO_FILL:
            with budget.filling(size):
                status = self._execute(sizes, buffers, large)
        else:
            if size:
                budget.require(size)
            status = self._execute(sizes, buffers, large)
        if status == slots.INTERRUPTED:  # and yet Python's handler raised nothing
            return self.run(sizes, buffers)
        if status == slots.NO_MEMORY and not self._step.over and budget.recovered(granted):
            return self.run(sizes, buffers)
        if status:
            raise TooManyEntries if status == slots.TOO_MANY_ENTRIES else too_large()
        self._repeated = True

    def shortcut(
        self, sizes: Sizes, inputs: Iterable[str], shape: tuple[int, ...]
    ) -> Callable[[list[Array]], Array] | None:
        """For a brief step with a dense result: the same call with the least Python around it."""
        lowered = self._lowered
        if (
            not self.brief
            or len(sizes.headers) != 1
            or len(sizes.allocations) != 1
            or lowered.streams
            or lowered.aliases
        ):
            return None
        ((allocation, length, _),) = sizes.allocations
        names = [*inputs, allocation.name]
        if length >= _SMALL or len(lowered.signature.buffers) < 2:
            return None
        arguments = itemgetter(*map(names.index, lowered.signature.buffers))
        call, (header,), dtype = self._call, sizes.headers, allocation.dtype
        allocate = np.zeros if allocation.zeroed else np.empty

        def run(arrays: list[Array]) -> Array:
            arrays.append(result := allocate(shape, dtype))
            if call(header, *arguments(arrays)):
                raise too_large()
            return result

        return run

    def _packed(self, given: list[int | str], buffers: Buffers) -> list[bytes]:
        numbers = [len(buffers[n]) if isinstance(n, str) else n for n in given]
        return [array("q", words + numbers).tobytes() for words in self._words]

    def _large(self, count: int, dtype: DType, zeroed: bool) -> Array:
        size = count * dtype.itemsize
        try:
            if self._repeated and not zeroed and size >= _MAPPED_FROM:
                return adopt(spares.take(size), count, dtype, True)
            return aligned(count, dtype, zeroed)
        except MemoryError:
            raise too_large(size) from None

    def _execute(self, sizes: Sizes, buffers: Buffers, large: list[_Large]) -> int:
        for name, count, dtype, zeroed in large:
            buffers[name] = self._large(count, dtype, zeroed)
        if self._threads > 1:
            pool.start(self._threads)
        return self._assemble(sizes, buffers) if sizes.blocks else self._phased(sizes, buffers)

    def _phased(self, sizes: Sizes, buffers: Buffers) -> int:
        if reused := [
            n for n in self._rows if _ALIGNED_FROM < buffers[n].nbytes < self._most_copied
        ]:
            buffers = buffers | {name: realigned(buffers[name]) for name in reused}
        for header in sizes.headers or self._packed(sizes.numbers, buffers):
            if status := self._call(header, *self._arguments(buffers)):
                return status
        return slots.RUNNING

    def _assemble(self, sizes: Sizes, buffers: Buffers) -> int:
        streams = self._lowered.streams
        board = buffers[sizes.allocations[0][0].name]
        results = board[box.result_at(0) : box.result_at(len(streams))].reshape(len(streams), -1)
        results[:, box.EXPECTED] = self._last_sizes
        try:
            for n, size in enumerate(self._last_sizes):
                if size >= spares.FROM:
                    with suppress(MemoryError):
                        results[n, [box.ADDRESS, box.CAPACITY]] = spares.take(size)
            if status := self._phased(sizes, buffers):
                return status
            for n, (address, capacity, length, _) in enumerate(results.tolist()):
                results[n, box.ADDRESS] = 0
                (name, dtype, *_), count = streams[n], length * sizes.blocks[n]
                buffers[name] = adopt(Block(address, capacity), count, dtype, self._repeated)
                # A loop asks for room by an upper bound, so leave a little to spare.
                self._last_sizes[n] = length * 33 // 32 * sizes.blocks[n] * dtype.itemsize
        finally:
            for address in filter(None, results[:, box.ADDRESS].tolist()):
                spares.free(address)
        return slots.RUNNING
