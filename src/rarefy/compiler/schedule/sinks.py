"""Chooses where a nest's results go, and prices that for each loop order."""

from __future__ import annotations

import math

from rarefy.compiler.algebra.expr import Access, Expr, Index
from rarefy.compiler.algebra.support import support
from rarefy.compiler.schedule import vectors
from rarefy.compiler.schedule.estimates import Estimates, affordable
from rarefy.compiler.schedule.ordering import MOST_SPEEDUP, Order
from rarefy.compiler.schedule.steps import Assemble, Options, Sink, Store, Workspace

_SLOTS_PER_WRITE = 64  # of a dense workspace, that cost as much as hashing and sorting one key
_CACHED_SLOTS, _CACHED_KEYS = 1 << 22, 1 << 19
_MISS = 8  # cycles for a write outside the cache, when several overlap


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


class SinkChooser:
    def __init__(
        self,
        target: Access,
        body: Expr,
        pattern: Access | None,
        estimates: Estimates,
        options: Options,
    ) -> None:
        self.target, self.pattern, self.estimates, self.options = (
            target,
            pattern,
            estimates,
            options,
        )
        self.assembles = bool(target.sparse_depth) and pattern is None
        self.raw = isinstance(body, Access) and body.raw
        # An unsorted list is in order only as far as its dense levels reach.
        self.unsorted: frozenset[Index] = frozenset()
        if isinstance(body, Access) and body.raw:
            sparse = (n for n, axis in enumerate(body.axes) if not axis.level.kind.full)
            self.unsorted = self.unsorted.union(*(body.loops[n] for n in sparse))

    def prefix(self, indices: tuple[Index, ...]) -> int:
        """How many of the target's levels the loops visit in order."""
        at = 0
        for depth, axis in enumerate(self.target.axes[: self.target.sparse_depth]):
            own = axis.subscript.indices
            if indices[at : at + len(own)] != own or not self.unsorted.isdisjoint(own):
                return depth
            at += len(own)
        return self.target.sparse_depth

    def looped(self, indices: tuple[Index, ...]) -> int:
        """The number of loops down to the last index of the target. The rest are a fold."""
        return max(
            (n + 1 for n, index in enumerate(indices) if index in self.target.free), default=0
        )

    def state(self, indices: tuple[Index, ...]) -> object:
        trailing = len(indices) - self.looped(indices)
        return self.assembles and self.prefix(indices), self.owns(indices), trailing

    def owns(self, indices: tuple[Index, ...]) -> bool:
        """True if chunks of the first loop write to separate parts of the result."""
        if not indices or indices[0] in self.unsorted or indices[0] not in self.target.free:
            return False
        return not self.assembles or any(self.target.loops[: self.prefix(indices)])

    def sink(self, order: Order) -> Sink:
        if not self.assembles:
            return Store(self.pattern)
        target, prefix = self.target, self.prefix(order.indices)
        if prefix == target.sparse_depth:
            return Assemble(prefix, Workspace.NONE)
        block = self.estimates.volume(axis.size for axis in target.axes[target.sparse_depth :])
        slots = self._slots(prefix)
        hashing = min(_SLOTS_PER_WRITE * self.writes(order), _CACHED_SLOTS)
        if affordable(slots * block, max(order.cost, hashing) / 2):
            # Scanning takes a step for 64 flags, or for 64 groups of them. A list takes none, but
            # it costs more for each write.
            room = self._batch(order, prefix) * 64 / slots if self.options.vector_width != 1 else 0
            kind = (
                Workspace.FLAGGED
                if room >= 1
                else Workspace.GROUPED
                if room >= 1 / 16
                else Workspace.DENSE
            )
            return Assemble(prefix, kind)
        looped = order.indices[: self.looped(order.indices)]
        repeats = self.raw or block > 1 or not target.free.issuperset(looped)
        return Assemble(prefix, Workspace.HASHED if repeats else Workspace.SORTED, slots <= 2**62)

    def _slots(self, prefix: int) -> float:
        """The number of keys. Their fields are whole bits, so the later sides are padded."""
        inner = self.target.axes[prefix : self.target.sparse_depth]
        first, *rest = (self.estimates.size(axis.size) for axis in inner)
        return first * 2.0 ** min(sum((int(side) - 1).bit_length() for side in rest), 256)

    def writes(self, order: Order) -> float:
        return order.counts[self.looped(order.indices)]

    def _batch(self, order: Order, prefix: int) -> float:
        """The number of writes between two drains of the workspace."""
        return self.writes(order) / max(order.counts[sum(map(len, self.target.loops[:prefix]))], 1)

    def work(self, order: Order) -> float:
        """The cost of the loops and of their writes."""
        sink, writes, each = self.sink(order), self.writes(order), 1.5
        looped = order.indices[: self.looped(order.indices)]
        if order.vector in self.target.free:
            each *= 2 * vectors.instructions(
                self.target, order.vector, self.options, order.vector != order.indices[-1]
            )
        if not self.target.free.issuperset(looped):
            each *= 1.5
            # Unless the first loop keeps to a few rows, each write to a large matrix is a miss.
            size = self.estimates.volume(axis.size for axis in self.target.axes)
            scalar = not self.target.sparse_depth and order.vector not in self.target.free
            if scalar and len(self.target.free) > 1 and not self.owns(looped):
                each += _MISS * (size > _CACHED_SLOTS / 4)
        if isinstance(sink, Assemble):
            each += self._assembly(sink, order)
        return order.cost + writes * each

    def _assembly(self, sink: Assemble, order: Order) -> float:
        """The cost for each write of putting the entries in order."""
        if sink.workspace is Workspace.NONE:
            return 3
        if not sink.workspace.grows:
            return 8 + _MISS * (self._slots(sink.prefix) > _CACHED_SLOTS)
        batch = self._batch(order, sink.prefix)
        # Outside the cache, a probe waits for the table, the record and the value in turn.
        probe = 150 * (sink.workspace is Workspace.HASHED and batch > _CACHED_KEYS)
        return 10 + 4 * math.log2(2 + batch) + probe

    def price(self, order: Order) -> float:
        """The work, with the gain from threads taken off."""
        work = self.work(order)
        if not order.indices or not (self.owns(order.indices) or not self.target.free):
            return work
        # One thread also gains when the first loop owns its part: it passes over the result once.
        return work / max(min(self.options.threads, order.counts[1], MOST_SPEEDUP), 1.25)
