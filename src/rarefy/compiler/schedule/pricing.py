"""The price of a finished tree. Rules are judged by it, and `explain` shows it.

It is the search's price of each loop, plus what depends on how the loop runs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Expr, Index, accesses
from rarefy.compiler.schedule import sums, tree, vectors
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

    faults: tuple[int, int]  # sums that may drift, and then long loops that Ctrl-C cannot stop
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
    threads = int(max(min(target.threads, work / target.thread_work, pricer.first_trips), 1))
    chunks = _chunks(nest, setting, work, entries, threads) if nest.split else 1
    threads = min(threads, chunks)
    time = work / max(threads, target.owning if chunks > 1 else 1)
    if isinstance(nest.sink, Place):
        size = entries if nest.sink.pattern else estimates.volume(a.size for a in nest.target.axes)
        time += _clearing(nest.sink, size, threads, chunks, setting)
    drifting = len(sums.drifting_branches(nest, target)) + sums.drifts(nest, entries, estimates)
    faults = drifting, len(unpolled(nest, setting)) if work >= target.long_job else 0
    return Price(faults, time + target.step, work, threads, chunks, entries)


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
    return Price((0, 0), work / threads + target.step, work, threads, 1, entries)


def unpolled(nest: Nest, setting: Setting) -> list[Loop]:
    """Every loop but an innermost must poll in a long job, and that too if it alone takes long."""
    chains = (nest.inner, *(branch.loops for branch in nest.all_branches()))
    longest = setting.target.long_job / 10
    return [
        loop
        for loops in chains
        for loop in loops
        if not loop.polls
        and (
            loop is not loops[-1] or loop.branches or setting.estimates.extent(loop.index) > longest
        )
    ]


def _chunks(nest: Nest, setting: Setting, work: float, entries: float, threads: int) -> int:
    sink, estimates, target = nest.sink, setting.estimates, setting.target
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
    return int(max(threads * rounds if threads > 1 else 1, min(work / each, target.most_chunks)))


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
            if loop is loops[-1]:
                each += latency + model.operations(bound) * self._instructions(expr, vector)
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

    def _instructions(self, expr: Expr, vector: Loop | None) -> float:
        lanes = vector.lanes if vector else 1
        return vectors.instructions(expr, _at(vector), lanes, self.setting.options)

    def _running(
        self, loop: Loop, indices: tuple[Index, ...], expr: Expr, trips: float
    ) -> tuple[float, float]:
        """More for each entry into the loop, and more for each trip."""
        target, run, find = self.target, loop.run, loop.find
        each = target.operation * (len(loop.checks) + loop.polls)
        if isinstance(find, tree.Count):
            if isinstance(run, tree.Unrolled) or (isinstance(run, tree.Vector) and run.unrolled):
                return -target.loop, each - target.jump
            if turned(self.nest, loop) and trips * loop.lanes > target.held_rows:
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
    row = nest.inner[-2].index
    return any(
        {row, loop.index} <= a.free and vectors.adjacent(a, row) for a in accesses(nest.body)
    )


def _at(loop: Loop | None) -> Index | None:
    return loop.index if loop else None
