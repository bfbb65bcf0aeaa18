"""The cost of one more loop inside those already chosen, roughly in cycles.

Any loop order is correct: a level whose subscript is bound before its parent is found is
searched for. So this model is all that stands between a plan and a needless factor of n.
It is pessimistic about intersections, or work behind an unlikely match would look free.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from rarefy.algebra.expr import Access, Call, Expr, Fold, Index, accesses, walk
from rarefy.algebra.support import interpret, required, support
from rarefy.plan.estimates import Estimates

_LOOP = 4.0  # to enter and leave a loop
_SKEW = 4.0  # a row that is reached through another's entry tends to be longer than the mean
_STRIDE = 4.0  # for a step that leaves the cache line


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


def depth_at(access: Access, bound: frozenset[Index]) -> int:
    """How many levels have been found once these indices are bound."""
    return next((n for n, loops in enumerate(access.loops) if not loops <= bound), len(access.axes))


class CostModel:
    """Prices loops over one expression."""

    def __init__(self, expr: Expr, estimates: Estimates, target: Access | None = None) -> None:
        self.expr, self.estimates = expr, estimates
        self.formula = support(expr)
        self.required = required(self.formula)
        self.accesses = accesses(expr)
        self._strided = [*self.accesses, *([target] if target and not target.sparse_depth else [])]
        self._known: dict[tuple[frozenset[Index], Index], LoopCost] = {}

    def loop(self, bound: frozenset[Index], index: Index) -> LoopCost:
        if (bound, index) not in self._known:
            self._known[bound, index] = self._loop(bound, index)
        return self._known[bound, index]

    def _loop(self, bound: frozenset[Index], index: Index) -> LoopCost:
        extent = self.estimates.extent(index)
        users = [access for access in self.accesses if index in access.free]
        drivers = {a: driver for a in users if (driver := self._driver(a, bound, index))}
        trips = interpret(
            self.formula,
            lambda leaf: drivers[leaf].trips if leaf in drivers else extent,  # type: ignore[index]
            lambda parts: min(parts, default=extent),
            lambda parts: min(sum(parts), extent),
        )
        entry, each = _LOOP, 1.0
        for driver in drivers.values():
            axis = driver.access.axes[driver.depth]
            if axis.level.kind.full:
                continue
            if not axis.subscript.bare:
                entry += (
                    2 if driver.access.loops[driver.depth] & bound else math.log2(2 + driver.length)
                )
            if len(drivers) > 1 or not driver.exact or driver.access.repeats(driver.depth):
                each += 2 + 2 * math.log2(1 + driver.trips / max(trips, 1))
        inside = bound | {index}
        for access in users:
            first = depth_at(access, bound) + (access in drivers and drivers[access].exact)
            for depth in range(first, depth_at(access, inside)):
                if not access.axes[depth].level.kind.full:
                    each += 4 + 4 * math.log2(1 + self.estimates.fanout(access, depth))
        each += _STRIDE * sum(self._strides(access, bound, index) for access in self._strided)
        return LoopCost(trips, entry, each, tuple(drivers.values()))

    def _driver(self, access: Access, bound: frozenset[Index], index: Index) -> Driver | None:
        estimates, depth = self.estimates, depth_at(access, bound)
        if index not in access.loops[depth] or not access.axes[depth].partial:
            return None
        axis = access.axes[depth]
        side = estimates.size(axis.size)
        length = side if axis.level.kind.full else estimates.fanout(access, depth)
        if depth and not bound <= access.free and not axis.level.kind.full:
            length = min(max(length, 1) * _SKEW, side)
        others = access.loops[depth] - bound - {index}
        step = abs(axis.subscript.coefficient(index))
        extent = estimates.extent(index)
        spread = max(estimates.width(axis.subscript, others) / step, 1)
        covered = length * min(estimates.width(axis.subscript, others | {index}) / side, 1)
        if access.loops[depth] & bound:  # an outer loop chose a window that is not empty
            covered = max(covered, min(length, 1))
        return Driver(access, depth, min(covered * spread, extent), length, not others)

    def _strides(self, access: Access, bound: frozenset[Index], index: Index) -> bool:
        """True if the loop steps across rows of a large array at a column that stays put."""
        if index not in access.free or index in access.loops[-1] or not access.loops[-1]:
            return False
        if not access.axes[-1].level.kind.full or not access.loops[-1] <= bound:
            return False
        return (
            self.estimates.volume(axis.size for axis in access.axes[access.sparse_depth :]) > 2048
        )


def operations(expr: Expr, bound: Iterable[Index] = ()) -> float:
    """The arithmetic in `expr` that is outside its folds and cannot be done before `bound` is."""
    before = frozenset(bound)
    nodes = walk(expr, lambda node: isinstance(node, Fold) or node.free <= before)
    return sum(
        (20 if isinstance(node, Call) and node.op.heavy else 0.5)
        for node in nodes
        if not isinstance(node, Fold) and not node.free <= before
    )
