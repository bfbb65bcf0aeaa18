"""Deals the loops inside the grid out to the lanes of a team.

Loops that lie inside one another take different bits of a lane's number. The one that reads
adjacent elements takes the lowest, so that neighbouring threads read neighbouring addresses.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Expr
from rarefy.compiler.schedule import tree
from rarefy.compiler.schedule.grid import trips
from rarefy.compiler.schedule.grid.target import GridTarget
from rarefy.compiler.schedule.grid.tree import WARP, Spread
from rarefy.compiler.schedule.grid.trips import Bound, power_above, power_below
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.tree import Branch, Loop, Nest


class Around(NamedTuple):
    """What the loops around a loop have settled."""

    bound: Bound
    coalesced: bool = False  # one of them reads adjacent elements
    vector: bool = False

    def inside(self, loop: Loop, coalesces: bool, lanes: int) -> Around:
        return Around(
            self.bound | {loop.index}, self.coalesced or coalesces, self.vector or lanes > 1
        )


@dataclass(frozen=True)
class Demand:
    """A loop, the lanes that it could use, and the same for all that lies inside it."""

    loop: Loop
    lanes: int
    coalesces: bool
    trips: float  # of `lanes` at a time
    wanted: int  # ways that pay whatever else there is to do
    most: int  # ways that would have work
    branches: tuple[Demand, ...]
    inner: Demand | None

    @property
    def children(self) -> tuple[Demand, ...]:
        return (*self.branches, self.inner) if self.inner else self.branches

    @property
    def team(self) -> int:
        return min(self.wanted * team_of(self.children), WARP)

    @property
    def capacity(self) -> int:
        return min(self.most * max((child.capacity for child in self.children), default=1), WARP)


def team_of(demands: tuple[Demand, ...]) -> int:
    return max((demand.team for demand in demands), default=1)


@dataclass(frozen=True)
class Dealer:
    nest: Nest
    setting: Setting
    target: GridTarget
    may_share: Callable[[Loop], bool]  # for a loop of the result
    stores_vectors: bool
    long: bool  # the rows are far longer than the estimates say

    def lanes(self, loop: Loop, around: Around) -> int:
        """For a loop of the result."""
        if around.vector or not self.stores_vectors or not isinstance(loop.find, tree.Count):
            return 1
        exprs = self.nest.body, self.nest.target
        return trips.load_lanes(loop, exprs, self.target.load_bytes, self.setting)

    def folds(self, branches: tuple[Branch, ...], around: Around) -> tuple[Demand, ...]:
        return tuple(self.demand(b.loops, b.fold.body, around, True) for b in branches)

    def demand(self, loops: tuple[Loop, ...], expr: Expr, around: Around, folds: bool) -> Demand:
        loop, target = loops[0], self.target
        free = self.nest.reassociate if folds else self.may_share(loop)
        free = free and loop.index != self.nest.split and trips.can_deal(loop, around.bound)
        coalesces, lanes = free and trips.coalesces(loop, expr), 1
        if coalesces and not folds:
            lanes = self.lanes(loop, around)
        elif coalesces and len(loops) == 1 and not loop.branches and not around.vector:
            lanes = trips.load_lanes(loop, (expr,), target.load_bytes, self.setting)
        count = trips.trips(loop, expr, around.bound, self.setting) / lanes
        inside = around.inside(loop, coalesces and count >= WARP / 4, lanes)
        branches = self.folds(loop.branches, inside)
        inner = self.demand(loops[1:], expr, inside, folds) if loops[1:] else None
        if not free:
            return Demand(loop, 1, False, count, 1, 1, branches, inner)
        if self.long and loop.find.levels:
            count = max(count, WARP * target.long_trips)
        if coalesces:
            wanted = power_above(count / (target.lane_trips if folds else 1))
        elif loop.find.levels and branches and team_of(branches) == 1 and not around.coalesced:
            wanted = power_above(count)  # each trip is a long one, such as a merge
        elif branches or inner or around.coalesced:
            wanted = 1
        else:
            wanted = power_below(count / target.lane_trips)
        return Demand(loop, lanes, coalesces, count, wanted, power_above(count), branches, inner)

    def dealt(self, demand: Demand, low: int, high: int) -> tuple[Loop, ...]:
        """The loops, on the lanes whose numbers differ by multiples of `low` below `high`."""
        loop, room = demand.loop, high // low
        ways = room // min(team_of(demand.children), room)
        if demand.most == 1 or not loop.find.levels:  # a walk may be longer than it was thought
            ways = min(ways, demand.most)
        if demand.coalesces:
            stride, low = low, low * ways
        else:
            stride = high = high // ways
        rounds = 1
        if demand.most > 1 and not demand.children and demand.trips >= 2 * ways:
            rounds = self.target.rounds * (2 if self.long else 1)
            rounds = min(rounds, power_below(demand.trips / ways))
        if ways > 1 or rounds > 1 or demand.lanes > 1:
            loop = replace(loop, run=Spread(demand.lanes, False, ways, stride, rounds))
        loop = replace(loop, branches=self.branches(loop.branches, demand.branches, low, high))
        return (loop, *self.dealt(demand.inner, low, high)) if demand.inner else (loop,)

    def branches(
        self, branches: tuple[Branch, ...], demands: tuple[Demand, ...], low: int, high: int
    ) -> tuple[Branch, ...]:
        return tuple(
            replace(branch, loops=self.dealt(demand, low, high))
            for branch, demand in zip(branches, demands, strict=True)
        )
