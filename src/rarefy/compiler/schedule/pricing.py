"""The price of a finished tree. Rules are judged by it, and `explain` shows it.

It is the search's price of each loop, plus what depends on how the loop runs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Expr, Index, accesses
from rarefy.compiler.schedule import sums, tree, vectors
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.loop_costs import depth_at
from rarefy.compiler.schedule.ordering import Order, Setting, fold_cost
from rarefy.compiler.schedule.sinks import SinkChooser
from rarefy.compiler.schedule.tree import (
    Assemble,
    Branch,
    Bucket,
    InOrder,
    Loop,
    Memory,
    Nest,
    Ordered,
    Place,
)
from rarefy.formats.kinds import INDEXED


class Price(NamedTuple):
    """Prices compare by their faults first: no gain in time makes up for one."""

    faults: int  # sums that may drift
    time: float  # in cycles
    work: float  # of all threads together
    threads: int
    chunks: int
    entries: float  # that the sink is given


def price(nest: Nest, setting: Setting) -> Price:
    if isinstance(nest.sink, InOrder):
        return _in_order(nest.sink, setting)
    pricer, estimates, target = _Pricer(nest, setting), setting.estimates, setting.target
    outer = Order(nest.outer)
    order = pricer.loops(nest.inner, nest.first_branches, nest.body, outer, None, nest.target)
    chooser = SinkChooser.of(nest, setting)
    work = chooser.work(order, nest.sink) + chooser.upkeep(order, nest)
    lanes = math.prod(loop.lanes for loop in nest.inner if loop.index in nest.target.free)
    entries = chooser.writes(order) * lanes
    work += _turning(nest, setting)
    parts = math.inf if nest.cut else min(pricer.first_trips, _row_parts(nest, estimates))
    threads = int(max(min(target.threads, work / target.thread_work, parts), 1))
    chunks = _chunks(nest, setting, work, entries, threads) if nest.split else 1
    threads = min(threads, chunks)
    work += chunks * _packing(nest, setting)
    time = work / max(threads, target.owning if chunks > 1 else 1)
    if nest.sink == Bucket():  # one thread adds up the histograms
        time += chunks * estimates.size(nest.target.axes[0].size) * target.trip
    if isinstance(nest.sink, Place):
        size = entries if nest.sink.pattern else estimates.volume(a.size for a in nest.target.axes)
        time += _clearing(nest.sink, size, threads, chunks, setting)
    drifting = len(sums.drifting_branches(nest, target)) + sums.drifts(nest, entries, estimates)
    time += target.tile_code * bool(pricer.tile)
    return Price(drifting, time + target.step, work, threads, chunks, entries)


def _row_parts(nest: Nest, estimates: Estimates) -> float:
    """How many parts of equal work the rows allow, if one of them is very long."""
    first = nest.first and nest.first.index
    matrices = (a for a in accesses(nest.body) if a.sparse_depth > 1 and first in a.loops[0])
    longest = ((a, estimates.sampled(a, 1).longest) for a in matrices)
    return min((math.ceil(estimates.blocks(a) / n) for a, n in longest if n), default=math.inf)


def _in_order(sink: InOrder, setting: Setting) -> Price:
    target, estimates = setting.target, setting.estimates

    def cost(part: Ordered | Nest, outer: frozenset[Index]) -> float:
        if isinstance(part, Nest):
            return price(part, setting).work
        loop = setting.model(part.wanted).loop(outer, part.loop.index)
        body = sum(cost(inner, outer | {part.loop.index}) for inner in part.body)
        return min(loop.entry + loop.trips * (loop.each + body), 1e200)

    copied = sum(estimates.entries(state.tensor) for state in sink.states[sink.in_place :])
    work = sum(cost(part, frozenset()) for part in sink.body) + target.clear * copied
    work += target.bucket * estimates.entries(sink.inspects.pattern) if sink.inspects else 0
    threads = int(max(min(target.threads, work / target.thread_work), 1)) if sink.pipelines else 1
    entries = estimates.entries(sink.states[0].tensor)
    return Price(0, work / threads + target.step, work, threads, 1, entries)


def _chunks(nest: Nest, setting: Setting, work: float, entries: float, threads: int) -> int:
    sink, estimates, target = nest.sink, setting.estimates, setting.target
    if isinstance(sink, Bucket) and sink.ranges:
        return threads * target.chunks_per_thread // 2
    if isinstance(sink, Place) and sink.memory is Memory.CARRIED:  # which are equal anyway
        return 2 * threads if threads > 1 else 1
    if isinstance(sink, Bucket):  # each chunk counts into a histogram of its own
        return int(max(min(threads, entries / estimates.size(nest.target.axes[0].size)), 1))
    if isinstance(sink, Place) and sink.memory is Memory.PRIVATE:
        size = estimates.volume(axis.size for axis in nest.target.axes)
        most = threads * (target.chunks_per_thread if size < target.near_elements / 2 else 1)
        return int(max(min(work / (target.copy_work * size), most), 1)) if threads > 1 else 1
    if threads == 1 and isinstance(sink, Assemble):
        return 1  # whose buffers become the result's, with no copy
    each = target.chunk_work * (1 if isinstance(sink, Assemble) else 4)
    rounds = min(int(work / threads / target.thread_work), target.chunks_per_thread)
    limit: float = target.most_chunks
    if packing := _packing(nest, setting):
        return threads * int(max(min(work / threads / packing / target.pack_share, rounds), 1))
    if nest.split and nest.in_panels:  # each chunk fetches every panel
        limit = estimates.volume(loop.index.extent for loop in nest.inner[1:]) / target.panel_rows
    return int(max(threads * rounds if threads > 1 else 1, min(work / each, limit)))


def _turning(nest: Nest, setting: Setting) -> float:
    """What a dense transpose waits for cache lines. The innermost loop strides through one side."""
    column = next((loop.index for loop in nest.inner if loop.lanes > 1), None)
    if column is None or nest.combine or nest.all_branches():
        return 0
    estimates, target, last = setting.estimates, setting.target, nest.order[-1]
    cost = 0.0
    for access in (a for a in accesses(nest.body) if not a.sparse_depth):
        if any(vectors.is_turned(access, row, column) for row in nest.order):
            strided = access if last == column else nest.target
            stride = estimates.size(strided.axes[-1].size) * strided.dtype.itemsize
            stride *= estimates.extent(last) > target.streams  # or else each row is a stream
            lines = estimates.entries(access) * access.dtype.itemsize / 64
            cost += lines * target.turned_line * (1 + min(stride / target.far_stride, 1))
    return cost


def _packing(nest: Nest, setting: Setting) -> float:
    """For each chunk."""
    packed = (a for loop in nest.inner for a in loop.packs)
    size = sum(setting.estimates.entries(a) * a.dtype.itemsize for a in packed)
    return size / 64 * setting.target.pack


def _clearing(sink: Place, size: float, threads: int, chunks: int, setting: Setting) -> float:
    """New memory is cleared by the caller alone. A chunk's part is still in the cache after."""
    target = setting.target
    if not isinstance(sink.memory, Memory):
        return 0
    if sink.memory is Memory.NEW:
        return target.clear * size / (4 * threads if size >= target.fresh_pages else 1)
    return target.clear * size * (chunks if sink.memory is Memory.PRIVATE else 1) / (2 * threads)


class _Pricer:
    def __init__(self, nest: Nest, setting: Setting) -> None:
        self.nest, self.setting, self.target = nest, setting, setting.target
        self.estimates, self.first_trips = setting.estimates, 1.0
        self.tile = next((loop for loop in nest.inner if loop.rows > 1), None)

    def loops(
        self,
        loops: tuple[Loop, ...],
        branches: tuple[Branch, ...],
        expr: Expr,
        outer: Order,
        vector: Loop | None,
        result: Access | None = None,
        latency: float = 0,
    ) -> Order:
        """One pass through a chain of loops. `latency` is what its innermost trip waits."""
        model, indices, counts = self.setting.model(expr, result), outer.indices, [1.0]
        cost = self._branches(branches, indices, vector)
        for loop in loops:
            bound, indices = frozenset(indices), (*indices, loop.index)
            found = model.loop(bound, loop.index)
            if isinstance(loop.find, tree.Table):
                found = model.tabled(found, loop.find.levels[1])
            entry = found.entry + model.seeks(indices, found)
            trips, each = found.trips, found.each + model.strides(bound, loop.index, _at(vector))
            if loop.lanes > 1 and isinstance(loop.find, tree.Count):
                vector, trips = loop, math.ceil(trips / loop.lanes)
            if self.tile and self.tile.index in indices:  # its rows share each step of a loop
                entry, each = entry / self.tile.rows, each / self.tile.rows
                trips = math.ceil(trips / loop.rows) * loop.rows if loop is self.tile else trips
            elif loop.rows > 1:  # of groups, whose entries are then one vector
                trips = math.ceil(trips / loop.rows)
            if loop is loops[-1]:
                each += latency + model.operations(bound) * self._instructions(expr, vector)
                each += self._refetching(expr, vector) if result is None else 0
            more_entry, more_each = self._running(loop, indices, expr, trips)
            each += more_each + self._branches(loop.branches, indices, vector)
            counts.append(min(counts[-1] * trips, 1e200))
            cost += counts[-2] * max(entry + more_entry, 0) + counts[-1] * each
            if loop is self.nest.first:
                self.first_trips = trips
        own, lanes = indices[len(outer.indices) :], vector.lanes if vector else 1
        return Order(own, tuple(counts), cost, _at(vector), lanes)

    def _branches(
        self, branches: tuple[Branch, ...], indices: tuple[Index, ...], vector: Loop | None
    ) -> float:
        cost = 0.0
        for branch in branches:
            latency = 0.0
            if vector is not None:
                turns = vectors.turns(branch.fold, vector.lanes, self.setting.options)
                latency = max(turns / branch.accumulators - 1, 0) * self.target.operation
            elif self.nest.outer and isinstance(branch.loops[-1].run, tree.Unrolled):
                latency = self.target.jump * (branch.accumulators == 1)
            body, outer = branch.fold.body, Order(indices)
            inner = self.loops(branch.loops, (), body, outer, vector, None, latency)
            cost += fold_cost(branch.fold, inner)
        return cost

    def _refetching(self, expr: Expr, vector: Loop | None) -> float:
        """For a fold's dense operands that every row reads, if they are far off or misaligned."""
        if vector is None or vector not in self.nest.inner or self.nest.first is None:
            return 0
        share = vector.lanes / self.estimates.extent(vector.index) if self.nest.in_panels else 1
        cost, target = 0.0, self.target
        for access in accesses(expr):
            if vector.index in access.free and self.nest.first.index not in access.free:
                size = self.estimates.entries(access) * access.dtype.itemsize * min(share, 1)
                strided = access not in vector.packs
                missed = max(1 - target.second_cache / 2 / size, 0)
                line = target.far_line * max(missed, target.aliased * (strided and share < 1))
                row = (access.axes[-1].size.constant or 1) * access.dtype.itemsize
                split = strided and row % target.vector_bytes
                line += target.split_line * target.vector_bytes / 64 * bool(split)
                cost += line * vector.lanes * access.dtype.itemsize / 64
        return cost / (self.tile.rows if self.tile else 1)

    def _instructions(self, expr: Expr, vector: Loop | None) -> float:
        lanes, options = vector.lanes if vector else 1, self.setting.options
        if self.tile and vector:  # a turn takes a few shuffles, and half of the loads are shared
            pair = self.tile.index, vector.index
            turns = sum(vectors.is_turned(access, *pair) for access in accesses(expr))
            gathers = vectors.gathers(expr, vector.index) - turns
            return lanes / vectors.register_lanes(expr, options) / 4 + turns + lanes * gathers / 2
        return vectors.instructions(expr, _at(vector), lanes, options)

    def _running(
        self, loop: Loop, indices: tuple[Index, ...], expr: Expr, trips: float
    ) -> tuple[float, float]:
        """More for each entry into the loop, and more for each trip."""
        target, run, find = self.target, loop.run, loop.find
        each = target.operation * (len(loop.checks) + loop.polls)
        if isinstance(find, tree.Count):
            if isinstance(run, tree.Unrolled) or (isinstance(run, tree.Vector) and run.unrolled):
                return -target.loop, each - target.jump
            if not self.tile and turned(self.nest, loop) and trips * loop.lanes > target.held_rows:
                each += target.miss * loop.lanes
            return 0, each
        bound = frozenset(indices[:-1])
        if not isinstance(find, tree.Walk):
            lists = sum(access.repeats(depth_at(access, bound)) for access in find.levels)
            return 0, each + target.mispredict * lists
        (access,) = find.levels
        axis = access.axes[depth := depth_at(access, bound)]
        if axis.level.kind == INDEXED:  # its one trip is no loop at all
            return -target.loop, each
        if axis.level.kind.continues:  # the run was found above, or the list is walked flat
            needless = bool(find.ahead) + isinstance(run, tree.Unrolled)
            entry = -target.loop if access.raw else target.masked_tail
            if access.raw and self.nest.combine and loop.index not in self.nest.target.free:
                runs = self.estimates.volume(above.size for above in access.axes[:depth])
                each += target.reload * max(1 - runs / self.estimates.entries(access), 0)
            return entry + target.jump * needless, each
        segments = self.estimates.sampled(access, depth)
        if isinstance(run, tree.Vector):
            entry = target.masked_tail
        elif isinstance(run, tree.Unrolled):  # each trip is a branch of its own to predict
            entry = (
                0 if segments.regular and segments.typical <= run.trips else 2 * target.mispredict
            )
            each += target.jump * bool(entry)
        else:
            entry, each = target.mispredict, each + target.jump
        if self.estimates.entries(access) > target.cached_entries:
            entry += target.jump if find.ahead else target.stall
        else:
            entry += target.jump * bool(find.ahead)
        return entry, each + target.window * (axis.subscript.bare is None)


def turned(nest: Nest, loop: Loop) -> bool:
    """True if the loop's lanes gather from as many rows, which the loop around it runs along."""
    if len(nest.inner) < 2 or loop is not nest.inner[-1] or loop.lanes == 1:
        return False
    return any(vectors.is_turned(a, nest.inner[-2].index, loop.index) for a in accesses(nest.body))


def _at(loop: Loop | None) -> Index | None:
    return loop.index if loop else None
