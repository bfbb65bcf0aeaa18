"""Runs a plan's steps on named buffers of a card."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rarefy.base import dtypes
from rarefy.base.dtypes import INT64
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Const, Size
from rarefy.compiler.algebra.problem import buffer_name, buffer_names
from rarefy.compiler.lower.elements import background
from rarefy.compiler.lower.grid import routines
from rarefy.compiler.lower.grid.phase import CHUNKS, Argument, Passed
from rarefy.compiler.lower.grid.routines import TILE
from rarefy.compiler.lower.grid.step import Lowered, keys_name, lower, slot_type, starts_name
from rarefy.compiler.lower.step import shared_levels, value_sizes
from rarefy.compiler.schedule.grid.tree import WARP, Grid, GridStep
from rarefy.compiler.schedule.sums import is_floating_sum
from rarefy.compiler.schedule.tree import Place
from rarefy.runtime.cuda import lists, patterns
from rarefy.runtime.cuda.driver import Card
from rarefy.runtime.cuda.queue import DeviceArray, Queue, words_of

Buffers = dict[str, Any]  # arrays of the card, and scalars of the host


@lru_cache(maxsize=1024)
def _compile(card: Card, grid: Grid, on_host: frozenset[str]) -> tuple[Lowered, list[Any]]:
    lowered = lower(grid, on_host)
    return lowered, [card.load(kernel.function) for kernel in lowered.kernels]


class _Product:
    """Of sizes, some of which may be the lengths of buffers."""

    def __init__(self, sizes: Iterable[Size], numbers: dict[str, int]) -> None:
        self._known, self._lengths = 1, list[tuple[str, int]]()
        for size in sizes:
            if size.symbol is None or size.symbol in numbers:
                self._known *= size.value(numbers)
            else:
                self._lengths.append((size.symbol, size.fixed))

    def __call__(self, buffers: Buffers) -> int:
        product = self._known
        for name, divisor in self._lengths:
            product *= -(-buffers[name].length // divisor)
        return product


class _Launch:
    def __init__(
        self, kernel: Any, arguments: tuple[Argument, ...], numbers: dict[str, int]
    ) -> None:
        self._kernel, self._words = kernel, [numbers.get(name, 0) for _, name in arguments]
        self._addresses, self._lengths, self._scalars = (
            [
                (n, name)
                for n, (own, name) in enumerate(arguments)
                if own is passed and name not in numbers
            ]
            for passed in (Passed.ADDRESS, Passed.NUMBER, Passed.LOW)
        )

    def __call__(self, queue: Queue, threads: int, buffers: Buffers) -> None:
        words = self._words.copy()
        for n, name in self._addresses:
            words[n] = buffers[name].address
        for n, name in self._lengths:
            words[n] = len(buffers[name])
        for n, name in self._scalars:
            words[n : n + 2] = words_of(buffers[name])
        if threads:
            queue.card.launch(self._kernel, threads, words, queue.stream)


class Runnable:
    """One step with its sizes filled in. Calling it adds its result's buffers to `buffers`."""

    def __init__(
        self, card: Card, step: GridStep, numbers: dict[str, int], on_host: frozenset[str]
    ) -> None:
        self.grid, self.nest, self._chunks = step.grid, step.nest, step.chunks
        self._numbers = numbers = numbers | {CHUNKS: step.chunks}
        lowered, kernels = _compile(card, step.grid, on_host)
        self._lowered = lowered
        self._launches = [
            _Launch(loaded, kernel.arguments, numbers)
            for loaded, kernel in zip(kernels, lowered.kernels, strict=True)
        ]
        self._teams = [(_Product(counts, numbers), size) for counts, size in lowered.teams]
        target, sink = step.nest.target, step.nest.sink
        self.values, self._background = buffer_name(target.tensor, "values"), background(step.nest)
        self._places = isinstance(sink, Place)
        if isinstance(sink, Place):
            self._aliases = shared_levels(step.nest.result, sink.pattern)
            self._length = _Product(value_sizes(target, sink.pattern), numbers)
            if over := step.nest.over:
                self._aliases.append((self.values, buffer_name(over, "values")))
            self._over = bool(over)

    def __call__(self, queue: Queue, buffers: Buffers) -> None:
        for name, derived in self._lowered.derived.items():
            buffers[name] = patterns.table(queue, buffers, derived)
        threads = 0
        for teams, size in self._teams:
            threads += -(-teams(buffers) * size // WARP) * WARP
        if not self._places:
            return self._assemble(queue, threads, buffers)
        for ours, theirs in self._aliases:
            buffers[ours] = buffers[theirs]
        length, grid, target = self._length(buffers), self.grid, self.nest.target
        if grid.atomic:
            gap = dtypes.convert(self._gap(buffers), slot_type(target.dtype))
            buffers[self.values] = queue.full(length, gap)
        elif not self._over:
            each = length * self._chunks if grid.parted else length
            if self._lowered.covered:
                buffers[self.values] = queue.empty(each, target.dtype)
            else:
                buffers[self.values] = queue.full(each, self._gap(buffers))
        if self.nest.compensated:
            buffers[buffer_name(target.tensor, "lost")] = queue.full(length, target.dtype.type(0))
        self._launches[0](queue, threads, buffers)
        if grid.parted:
            buffers[self.values] = self._combined(queue, buffers[self.values], length)
        elif grid.atomic and buffers[self.values].dtype != target.dtype:
            buffers[self.values] = queue.copy(buffers[self.values], target.dtype)
        return None

    def _gap(self, buffers: Buffers) -> Any:
        gap = self._background
        return gap.value if isinstance(gap, Const) else evaluate(gap, buffers, self._numbers)

    def _combined(self, queue: Queue, parts: DeviceArray, length: int) -> DeviceArray:
        fold: Any = self.nest.body
        count = self._chunks
        while count > 1:
            fewer = queue.empty(-(-count // TILE) * length, parts.dtype)
            given = fewer, parts, count, length
            queue.run(
                routines.combine_parts, len(fewer) * WARP, *given, op=fold.op, dtype=fold.dtype
            )
            parts, count = fewer, -(-count // TILE)
        return parts

    def _assemble(self, queue: Queue, threads: int, buffers: Buffers) -> None:
        """Counts each team's entries, scans the counts, lists the entries, and builds levels."""
        nest, target, (count, fill) = self.nest, self.nest.target, self._launches
        starts = buffers[starts_name(target)] = lists.counters(queue, self._teams[0][0](buffers))
        count(queue, threads, buffers)
        total = lists.scanned_total(queue, starts)
        names = [keys_name(target, level) for level in range(len(target.axes))]
        buffers |= {name: queue.empty(total, INT64) for name in names}
        terms = buffers[self.values] = queue.empty(total, target.dtype)
        fill(queue, threads, buffers)
        del buffers[starts_name(target)], starts
        keys, sizes = (
            list(map(buffers.pop, names)),
            [a.size.value(self._numbers) for a in target.axes],
        )
        unsorted = list(zip(keys, sizes, strict=True))[: self.grid.unsorted]
        order = lists.sorted_order(queue, unsorted, total)
        if unsorted:
            del unsorted
            for level, column in enumerate(keys):
                keys[level] = lists.gathered(queue, column, order)
        levels, types = lists.Levels(queue, total), dict(nest.index_types)
        names = buffer_names(target.tensor, [axis.level for axis in target.axes])
        for depth, axis in enumerate(target.axes):
            if axis.level.kind.full:
                levels.dense(keys[depth], sizes[depth])
            elif axis.level.kind.has_positions:
                stop = next(n + 1 for n in range(depth, len(keys)) if not target.repeats(n))
                own, names = names[: stop - depth + 1], names[stop - depth + 1 :]
                built = levels.sparse(keys[depth:stop], [types[name] for name in own])
                buffers |= zip(own, built, strict=True)
        if target.sparse_depth and math.prod(sizes[target.sparse_depth :]) == 1:
            values = queue.empty(levels.positions, target.dtype)
        else:
            values = queue.full(levels.positions, self._gap(buffers))
        how = {"op": nest.combine, "drifts": is_floating_sum(nest, nest.combine, target.dtype)}
        given = values, levels.places, terms, order, total
        queue.run(routines.combine_runs, total, *given, dtype=target.dtype, **how)
        buffers[self.values] = values
