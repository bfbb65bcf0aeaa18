"""The cost of one more loop inside those already chosen, roughly in cycles.

Any loop order is correct: a level whose subscript is bound before its parent is found is
searched for. So this model is all that stands between a plan and a needless factor of n.
It is pessimistic about intersections, or work behind an unlikely match would look free.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rarefy.compiler.algebra.expr import (
    Access,
    Call,
    Expr,
    Fold,
    Index,
    accesses,
    operands_of,
    walk,
)
from rarefy.compiler.algebra.support import interpret, required, support
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.formats.kinds import INDEXED


class Driver(NamedTuple):
    """A level that can offer coordinates to a loop."""

    access: Access
    depth: int
    trips: float
    length: float  # of the segment that it walks
    exact: bool  # the loop's index is the last unknown of the subscript


class LoopCost(NamedTuple):
    trips: float
    entry: float  # paid once
    each: float  # paid for each trip
    drivers: tuple[Driver, ...]
    tabled: Driver | None  # the one that is spread into a table, if this loop is the innermost


def depth_at(access: Access, bound: frozenset[Index]) -> int:
    """How many levels have been found once these indices are bound."""
    for depth, loops in enumerate(access.loops):
        if not loops <= bound:
            return depth
    return len(access.axes)


class CostModel:
    """Prices loops over one expression."""

    def __init__(self, expr: Expr, estimates: Estimates, result: Access | None = None) -> None:
        self.expr, self.estimates, self.target = expr, estimates, estimates.target
        self.formula = support(expr)
        self.required = required(self.formula)
        self.accesses = accesses(expr)
        self._strided = [*self.accesses, *([result] if result and not result.sparse_depth else [])]
        self._sparse = {loops for a in self.accesses for loops in a.loops[: a.sparse_depth]}
        self._known: dict[tuple[frozenset[Index], Index], LoopCost] = {}
        self._strangers: dict[Access, frozenset[Index]] = {}
        self._drivers: dict[object, Driver | None] = {}
        self._operations: dict[frozenset[Index], float] = {}

    def loop(self, bound: frozenset[Index], index: Index) -> LoopCost:
        if (bound, index) not in self._known:
            self._known[bound, index] = self._loop(bound, index)
        return self._known[bound, index]

    def _loop(self, bound: frozenset[Index], index: Index) -> LoopCost:
        extent, target = self.estimates.extent(index), self.target
        users = [access for access in self.accesses if index in access.free]
        drivers = {a: driver for a in users if (driver := self._known_driver(a, bound, index))}
        offers: dict[Expr, float] = {access: driver.trips for access, driver in drivers.items()}
        trips: float = interpret(
            self.formula,
            lambda leaf: offers.get(leaf, extent),
            lambda parts: min(parts, default=extent),
            lambda parts: min(sum(parts), extent),
        )
        each = target.trip
        for driver in drivers.values():
            axis = driver.access.axes[driver.depth]
            if axis.level.kind.full:
                continue
            if len(drivers) > 1 or not driver.exact or driver.access.repeats(driver.depth):
                # The further a gallop goes, the likelier each of its probes is to miss the cache.
                probes = math.log2(1 + driver.trips / max(trips, 1))
                each += target.cursor + probes * (target.gallop + probes / 2)
        merged = [d for d in drivers.values() if d.access.axes[d.depth].subscript.bare]
        if len(merged) > 2 and all(d.depth + 1 == d.access.sparse_depth for d in merged):
            each += target.crowded * len(merged)
        inside = bound | {index}
        for access in users:
            first = depth_at(access, bound) + (access in drivers and drivers[access].exact)
            for depth in range(first, depth_at(access, inside)):
                axis = access.axes[depth]
                if not axis.level.kind.full and axis.size.constant != 1:
                    probes = math.log2(1 + self.estimates.fanout(access, depth))
                    each += target.search + target.bisect * probes
                elif depth < access.sparse_depth:
                    each += target.trip
        return LoopCost(trips, target.loop, each, tuple(drivers.values()), None)

    def innermost(self, loops: tuple[Index, ...], bound: frozenset[Index], work: float) -> LoopCost:
        """A segment that meets many others is spread out once by coordinate, and not merged."""
        index = loops[-1]
        merged = self.loop(bound, index)
        sparse = [a for a in self.accesses if index in a.free and a.sparse_depth]
        if len(loops) < 2 or len(merged.drivers) != 2 or len(sparse) != 2:
            return merged
        for access, depth, *_ in merged.drivers:
            axis = access.axes[depth]
            plain = axis.subscript.bare and not axis.level.kind.full and not access.repeats(depth)
            if access not in self.required or not plain or axis.size != index.extent:
                return merged
        for tabled, walked in (merged.drivers, merged.drivers[::-1]):
            reused = loops[-2] not in tabled.access.free and loops[-2] in walked.access.free
            fits = self.target.affordable(self.estimates.extent(index), work)
            if reused and fits and self.estimates.entries(tabled.access) < 2**31:
                return self.tabled(merged, tabled.access)
        return merged

    def tabled(self, merged: LoopCost, access: Access) -> LoopCost:
        tabled, walked = sorted(merged.drivers, key=lambda driver: driver.access != access)
        each = min(self.target.lookup * walked.trips / max(merged.trips, 1e-9), merged.each)
        return merged._replace(each=each, tabled=tabled)

    def seeks(self, loops: tuple[Index, ...], loop: LoopCost) -> float:
        """The cost of finding where the last of these loops starts in each level."""
        cost = 0.0
        for access, depth, _, length, *_ in loop.drivers:
            if not access.axes[depth].subscript.bare and not access.axes[depth].level.kind.full:
                # An outer loop that moved a window over this very segment has already found it.
                opened = max(
                    (loops.index(i) + 1 for s in access.loops[:depth] for i in s), default=0
                )
                near = not access.loops[depth].isdisjoint(loops[opened:-1])
                cost += self.target.cursor if near else self.target.seek * math.log2(1 + length)
        return cost

    def strides(self, bound: frozenset[Index], index: Index, vector: Index | None) -> float:
        """The cost of one trip's steps across rows of large arrays, at columns that stay put."""
        fixed = bound - {vector}

        def crosses(access: Access) -> bool:
            depth = access.sparse_depth
            if access.axes[-1].level.kind == INDEXED:  # an index array, read down its columns
                depth = next(n for n, loops in enumerate(access.loops, 1) if index in loops)
            if any(index in loops for loops in access.loops[:depth]):  # from block to block
                return any(frozenset() < loops <= fixed for loops in access.loops[depth:])
            return (
                access.axes[-1].level.kind.full
                and frozenset() < access.loops[-1] <= fixed
                and self.estimates.volume(axis.size for axis in access.axes[depth:])
                > self.target.near_elements
            )

        return self.target.stride * sum(
            index in access.free and crosses(access) for access in self._strided
        )

    def last_operations(self, before: frozenset[Index], summed: bool) -> float:
        """In the last loop. The factors of a sum that do not need its index stay outside it."""
        expr = self.expr
        if not summed or not isinstance(expr, Call) or not expr.op.distributes_over:
            return self.operations(before)
        steady = sum(factor.free <= before for factor in operands_of(expr, expr.op))
        return max(self.operations(before) - max(steady - 1, 0) * self.target.operation, 1)

    def operations(self, before: frozenset[Index]) -> float:
        """The arithmetic that is outside the folds and needs more loops than `before`."""
        if before not in self._operations:
            nodes = walk(self.expr, lambda node: isinstance(node, Fold) or node.free <= before)
            self._operations[before] = sum(
                self.target.function
                if isinstance(n, Call) and n.op.heavy
                else self.target.operation
                for n in nodes
                if not isinstance(n, Fold) and not n.free <= before
            )
        return self._operations[before]

    def _known_driver(self, access: Access, bound: frozenset[Index], index: Index) -> Driver | None:
        """Most of the bound indices mean nothing to one access, so few cases differ."""
        if access not in self._strangers:
            related = access.free.union(*(s for s in self._sparse if not s.isdisjoint(access.free)))
            self._strangers[access] = frozenset().union(*self._sparse) - related
        # Then another operand's entries lead here. The taps of a window do not count.
        indirect = not self._strangers[access].isdisjoint(bound)
        if (key := (access, bound & access.free, index, indirect)) not in self._drivers:
            self._drivers[key] = self._driver(*key)
        return self._drivers[key]

    def _driver(
        self, access: Access, bound: frozenset[Index], index: Index, indirect: bool
    ) -> Driver | None:
        estimates, depth = self.estimates, depth_at(access, bound)
        axis = access.axes[depth]
        if index not in access.loops[depth] or not axis.partial or axis.searched:
            return None
        side = estimates.size(axis.size)
        length = side if axis.level.kind.full else estimates.fanout(access, depth)
        if depth and not axis.level.kind.full and indirect:
            length = min(estimates.reached_length(access, depth), side)
        others = access.loops[depth] - bound - {index}
        step = abs(axis.subscript.coefficient(index))
        extent = estimates.extent(index)
        spread = max(estimates.width(axis.subscript, others) / step, 1)
        covered = length * min(estimates.width(axis.subscript, others | {index}) / side, 1)
        if access.loops[depth] & bound:  # an outer loop chose a window that is not empty
            covered = max(covered, min(length, 1))
        return Driver(access, depth, min(covered * spread, extent), length, not others)
