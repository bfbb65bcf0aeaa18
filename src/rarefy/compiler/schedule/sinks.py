"""Chooses where a nest's results go, and prices that for each loop order."""

from __future__ import annotations

import math

from rarefy.compiler.algebra.expr import Access, Expr, Index
from rarefy.compiler.algebra.extremes import selects
from rarefy.compiler.algebra.support import support
from rarefy.compiler.schedule import vectors
from rarefy.compiler.schedule.ordering import Order, Setting
from rarefy.compiler.schedule.tree import Assemble, Bucket, Nest, Place, Sink, Table, Workspace

_KEY_BITS = 62  # that fit one word
_BROKEN = 1e250  # more than any legal tree costs


def shared_pattern(target: Access, body: Expr) -> Access | None:
    """The operand whose sparse levels the result can use as its own."""
    pattern, depth = support(body), target.sparse_depth
    if not isinstance(pattern, Access) or pattern.raw or not 0 < depth == pattern.sparse_depth:
        return None
    for ours, theirs in zip(target.axes[:depth], pattern.axes, strict=False):
        if (ours.level.kind, ours.subscript, ours.size) != (
            theirs.level.kind,
            theirs.subscript,
            theirs.size,
        ):
            return None
    return None if any(axis.checked for axis in pattern.axes) else pattern


def _unsorted(body: Expr) -> frozenset[Index]:
    """An unsorted list is in order only as far as its dense levels reach."""
    if not isinstance(body, Access) or not body.raw:
        return frozenset()
    sparse = (n for n, axis in enumerate(body.axes) if not axis.level.kind.full)
    return frozenset().union(*(body.loops[n] for n in sparse))


def in_order(target: Access, indices: tuple[Index, ...], body: Expr) -> int:
    """How many of the target's levels the loops visit in order."""
    at, unsorted = 0, _unsorted(body)
    for depth, axis in enumerate(target.axes[: target.sparse_depth]):
        own = axis.subscript.indices
        if indices[at : at + len(own)] != own or not unsorted.isdisjoint(own):
            return depth
        at += len(own)
    return target.sparse_depth


def owns(target: Access, indices: tuple[Index, ...], body: Expr, assembles: bool) -> bool:
    """True if chunks of the first loop write to separate parts of the result."""
    if not indices or indices[0] in _unsorted(body) or indices[0] not in target.free:
        return False
    if selects(target) and indices[0] in target.loops[-1]:
        return False  # one chunk must see all of a segment to choose from it
    return not assembles or any(target.loops[: in_order(target, indices, body)])


class SinkChooser:
    def __init__(
        self, result: Access, body: Expr, pattern: Access | None, setting: Setting
    ) -> None:
        self.result, self.body, self.pattern = result, body, pattern
        self.estimates, self.options, self.target = (
            setting.estimates,
            setting.options,
            setting.target,
        )
        self.assembles = bool(result.sparse_depth) and pattern is None
        self.raw = isinstance(body, Access) and body.raw

    @staticmethod
    def of(nest: Nest, setting: Setting) -> SinkChooser:
        pattern = nest.sink.pattern if isinstance(nest.sink, Place) else None
        return SinkChooser(nest.target, nest.body, pattern, setting)

    def looped(self, indices: tuple[Index, ...]) -> int:
        """The number of loops down to the last index of the result. The rest are a fold."""
        return max((n + 1 for n, i in enumerate(indices) if i in self.result.free), default=0)

    def state(self, indices: tuple[Index, ...]) -> object:
        prefix = self.assembles and in_order(self.result, indices, self.body)
        return prefix, self._owns(indices), len(indices) - self.looped(indices)

    def sink(self, order: Order) -> Sink:
        if not self.assembles:
            return Place(self.pattern)
        prefix, target = in_order(self.result, order.indices, self.body), self.target
        if prefix == self.result.sparse_depth:
            return Assemble(prefix, Workspace.NONE)
        slots = self._slots(prefix)
        hashing = min(target.slots_per_write * self.writes(order), target.cached_slots)
        if not target.affordable(slots * self._block(), max(order.cost, hashing) / 2):
            return self._listed(prefix, self.raw or self._repeats(order))
        batch = self._batch(order, prefix)
        return min(self._dense(prefix), key=lambda sink: self._draining(sink, batch))

    def workspaces(self, prefix: int, repeats: bool) -> list[Assemble]:
        """All that are legal."""
        fits = self._slots(prefix) * self._block() <= self.target.never_dense
        return [self._listed(prefix, repeats), *(self._dense(prefix) if fits else ())]

    def writes(self, order: Order) -> float:
        return order.counts[self.looped(order.indices)]

    def price(self, order: Order) -> float:
        """The work, with the gain from threads taken off."""
        work, target = self.work(order, sink := self.sink(order)), self.target
        rows = len(self.result.axes) - 1
        if isinstance(sink, Assemble) and sink.prefix < rows and selects(self.result):
            work += target.probe * self.writes(order)  # it would hold all that it chooses from
        if not order.indices:
            return work
        threads = min(target.threads, order.counts[1], target.most_speedup)
        if self._owns(order.indices) or not self.result.free:
            return work / max(threads, target.owning)
        copies = 1 if self.result.sparse_depth else work / max(target.copy_work * self._block(), 1)
        return work / target.shared(min(threads, copies))

    def work(self, order: Order, sink: Sink) -> float:
        """The cost of the loops and of their writes."""
        result, target, writes = self.result, self.target, self.writes(order)
        if isinstance(sink, Bucket):  # the loops run twice
            side = self.estimates.size(result.axes[0].size)
            return 2 * (order.cost + side) + target.bucket * writes * (2 if sink.ranges else 1)
        each = target.write
        if order.vector in result.free:
            each *= 2 * vectors.instructions(result, order.vector, order.lanes, self.options)
        if self._repeats(order):
            each *= target.combine
            # Unless the first loop keeps to a few rows, each write to a large matrix is a miss.
            size = self.estimates.volume(axis.size for axis in result.axes)
            scalar = not result.sparse_depth and order.vector not in result.free
            into_matrix = scalar and len(result.free) > 1
            if into_matrix and not self._owns(order.indices):
                each += target.miss * (size > target.cached_slots / 4)
            # Column by column, each write has a line to itself, which other threads write to too.
            if into_matrix and result.loops[-1] == set(order.indices[:1]):
                each += target.stride * (size > target.near_elements)
        if isinstance(sink, Assemble):
            each += self._assembly(sink, order)
        return order.cost + writes * each

    def upkeep(self, order: Order, nest: Nest) -> float:
        """What a finished tree's sink costs besides. It is prohibitive if these sizes break it."""
        sink, writes, target = nest.sink, self.writes(order), self.target
        cost = 0.0
        if nest.compensated and (flushes := nest.inner[0].flushes):
            passed = math.ceil(order.counts[1] / flushes) * self._block()
            cost = passed * self.result.dtype.itemsize / target.vector_bytes * target.flush
        elif nest.compensated:
            cost = writes * target.write * target.combine * max(order.lanes / 4, 1)
        if nest.over:
            return cost
        counts = self.estimates.levels(self.result, writes)
        dense = (n for n, a in zip(counts, self.result.axes, strict=True) if a.level.kind.full)
        tables = (loop.index for loop in nest.all_loops() if isinstance(loop.find, Table))
        cost += target.clear * (max(dense, default=0) + sum(map(self.estimates.extent, tables)))
        if not isinstance(sink, Assemble) or sink.workspace is Workspace.NONE:
            return cost
        slots, batch = self._slots(sink.prefix), self._batch(order, sink.prefix)
        if sink.workspace.grows:
            return _BROKEN if sink.packed and not self._packs(sink.prefix) else cost
        if slots * self._block() > target.never_dense:
            return _BROKEN
        cost += target.clear * slots * self._block()
        return cost + self._draining(sink, batch) * writes / max(batch, 1e-9)

    def _owns(self, indices: tuple[Index, ...]) -> bool:
        return owns(self.result, indices, self.body, self.assembles)

    def _repeats(self, order: Order) -> bool:
        return not self.result.free.issuperset(order.indices[: self.looped(order.indices)])

    def _block(self) -> float:
        return self.estimates.volume(
            axis.size for axis in self.result.axes[self.result.sparse_depth :]
        )

    def _listed(self, prefix: int, repeats: bool) -> Assemble:
        kind = Workspace.HASHED if repeats or self._block() > 1 else Workspace.SORTED
        return Assemble(prefix, kind, self._packs(prefix))

    def _packs(self, prefix: int) -> bool:
        inner = self.result.axes[prefix : self.result.sparse_depth]
        return sum((self.estimates.largest(a.size) - 1).bit_length() for a in inner) <= _KEY_BITS

    def _dense(self, prefix: int) -> list[Assemble]:
        scanned = (Workspace.FLAGGED, Workspace.GROUPED) if self.options.vector_width != 1 else ()
        return [Assemble(prefix, kind) for kind in (*scanned, Workspace.DENSE)]

    def _draining(self, sink: Assemble, batch: float) -> float:
        """To find the keys of one batch. A list needs no scan, but costs more for each write."""
        scans = self._slots(sink.prefix) / self.target.flags_per_scan
        if sink.workspace is Workspace.UNFLAGGED:
            return (
                self._slots(sink.prefix) * self.result.dtype.itemsize / self.target.bytes_per_scan
            )
        if sink.workspace is Workspace.GROUPED:
            return scans / self.target.groups_per_scan + batch
        return scans if sink.workspace is Workspace.FLAGGED else self.target.listed * batch

    def _slots(self, prefix: int) -> float:
        """The number of keys. Their fields are whole bits, so the later sides are padded."""
        inner = self.result.axes[prefix : self.result.sparse_depth]
        first, *rest = (self.estimates.size(axis.size) for axis in inner)
        return first * 2.0 ** min(sum((int(side) - 1).bit_length() for side in rest), 256)

    def _batch(self, order: Order, prefix: int) -> float:
        """The number of writes between two drains of the workspace."""
        return self.writes(order) / max(order.counts[sum(map(len, self.result.loops[:prefix]))], 1)

    def _assembly(self, sink: Assemble, order: Order) -> float:
        """The cost for each write of putting the entries in order."""
        target = self.target
        if sink.workspace is Workspace.NONE:
            return target.append
        slots, batch = self._slots(sink.prefix), self._batch(order, sink.prefix)
        if sink.workspace is Workspace.UNFLAGGED:  # it marks nothing, and drains few
            return target.miss * (slots > target.cached_slots)
        if not sink.workspace.grows:
            # Every write marks its slot, but a slot is drained only once.
            drain = (target.flag - target.mark) * min(slots / max(batch, 1), 1)
            return target.mark + drain + target.miss * (slots > target.cached_slots)
        probe = target.probe * (sink.workspace is Workspace.HASHED and batch > target.cached_keys)
        return target.record + target.sort * math.log2(2 + batch) + probe
