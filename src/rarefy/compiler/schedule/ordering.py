"""Searches for the cheapest loop order, for operands whose storage orders are fixed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from rarefy.compiler.algebra.expr import Access, Expr, Fold, Index, walk
from rarefy.compiler.algebra.extremes import FIRST
from rarefy.compiler.schedule import vectors
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.loop_costs import CostModel, Driver
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.target import Target

_SEARCHED = 12  # indices
_TRIP = 8  # a guess at the loops still to come, to compare orders of the same indices
_EARLY = 2  # trips


class Order(NamedTuple):
    """Loops chosen so far, outermost first."""

    indices: tuple[Index, ...] = ()
    counts: tuple[float, ...] = (1.0,)  # how often the outside, and then each loop's body, runs
    cost: float = 0.0
    vector: Index | None = None  # of these loops or of those outside
    lanes: int = 1  # that it is priced with
    inner: tuple[tuple[Fold, Order], ...] = ()  # the orders of the folds that are evaluated inside
    table: tuple[Access, ...] = ()  # of the last loop: what is walked, and what is looked up
    walk_lanes: int = 1  # of the last loop, if it takes several positions of a sparse level at once


class Goal(NamedTuple):
    """What the search needs to know of the place where results go."""

    target: Access
    pattern: Access | None  # the operand whose entries the results are stored beside
    state: Callable[[tuple[Index, ...]], object]  # orders that agree on this are priced alike
    price: Callable[[Order], float]  # of a complete order


class Effort:
    """How much more the search may do. It counts loops priced, so that plans never vary."""

    def __init__(self, target: Target, share: float = 1) -> None:
        self.left, self._worth = target.effort * share, target.effort_worth / share

    def spent(self, since: float | None = None, price: float = math.inf) -> bool:
        """True if none is left, or if a choice has taken more than is at stake in it."""
        return self.left <= 0 or (since is not None and (since - self.left) * self._worth > price)


class Setting(NamedTuple):
    estimates: Estimates
    options: Options
    width: int  # of the beam
    effort: Effort
    models: dict[object, CostModel]  # a fold is priced again inside each order of its outer loops
    hint: tuple[Index, ...] = ()  # loops that are to keep this order
    stake: float = math.inf  # the price of a plan at hand, which is the most that a search can save

    @property
    def target(self) -> Target:
        return self.options.target

    def model(self, expr: Expr, result: Access | None = None) -> CostModel:
        if (expr, result) not in self.models:
            self.models[expr, result] = CostModel(expr, self.estimates, result)
        return self.models[expr, result]


class Search:
    """Orders `indices`, which are either a whole nest's or those of a fold inside `outer`."""

    def __init__(
        self,
        setting: Setting,
        expr: Expr,
        indices: tuple[Index, ...],
        goal: Goal | None = None,
        outer: Order | None = None,
    ) -> None:
        self.setting, self.options = setting, setting.options
        self.expr, self.indices, self.goal, self.outer = expr, indices, goal, outer or Order()
        self.model = setting.model(expr, goal.target if goal else None)
        self.folds = [node for node in walk(expr) if isinstance(node, Fold)]
        self.tile = vectors.tile_index(expr, goal.target, self.options) if goal else None
        self._inner: dict[object, Order] = {}

    def best(self) -> Order:
        """Dynamic programming over the sets of bound indices, within a beam."""
        # A fold that needs none of an inner fold's indices is evaluated, and priced, outside it.
        outer = frozenset(self.outer.indices)
        constant = [fold for fold in self.folds if self.goal and fold.free <= outer]
        start = self._with_folds(Order(vector=self.outer.vector), constant)
        # A greedy order bounds the search: most others soon cost more than all of it.
        greedy, effort, since = start, self.setting.effort, self.setting.effort.left
        for _ in self.indices:
            first, *others = self._extensions(greedy)
            greedy = min(first, *others, key=self._promise) if others else first
        gain = min(max(self.setting.target.threads, 4), self.setting.target.most_speedup)
        ceiling, frontier = gain * self._total(greedy), [start]
        # Past any real expression, the search would take longer than the kernel.
        if len(self.indices) > _SEARCHED or len(self.indices) < 2 or not self.setting.width:
            return greedy
        for _ in self.indices:
            if effort.spent(since, min(ceiling * self.outer.counts[-1], self.setting.stake)):
                return greedy
            kept: dict[object, Order] = {}
            for new in (new for order in frontier for new in self._extensions(order)):
                key = frozenset(new.indices), new.vector, self.goal and self.goal.state(new.indices)
                if new.cost <= ceiling and (key not in kept or _spent(new) < _spent(kept[key])):
                    kept[key] = new
            frontier = list(kept.values())
            if len(frontier) > self.setting.width:
                frontier = sorted(frontier, key=self._promise)[: self.setting.width]
        return min([*frontier, greedy], key=self._total)

    def _total(self, order: Order) -> float:
        return self.goal.price(order) if self.goal else order.cost

    def _promise(self, order: Order) -> float:
        """What is spent, and a guess at the rest. Without it, short loops would always go first."""
        count, bound = order.counts[-1], frozenset(self.outer.indices + order.indices)
        left, rest = [i for i in self.indices if i not in bound], 0.0
        for _ in range(min(len(left), 1 if self.setting.effort.spent() else _SEARCHED)):
            loops = {i: self.model.loop(bound, i) for i in left}
            self.setting.effort.left -= len(left)
            index = min(left, key=lambda i: (not loops[i].drivers, loops[i].trips))
            rest += count * (loops[index].entry + loops[index].trips * loops[index].each)
            count, bound = min(count * loops[index].trips, 1e200), bound | {index}
            left.remove(index)
        return order.cost + rest

    def _extensions(self, order: Order) -> list[Order]:
        left = [index for index in self.indices if index not in order.indices]
        forced = self.options.order or ()
        first = min((forced.index(i.label) for i in left if i.label in forced), default=0)
        allowed = [i for i in left if i.label not in forced or forced.index(i.label) == first]
        waiting = [index for index in dict.fromkeys(self.setting.hint) if index in allowed][1:]
        return [self._extend(order, index) for index in allowed if index not in waiting]

    def _extend(self, order: Order, index: Index) -> Order:
        expr, options, vector, before = self.expr, self.options, order.vector, order.counts[-1]
        self.setting.effort.left -= 2 + len(self.model.accesses)
        loops = (*self.outer.indices, *order.indices, index)
        bound = frozenset(loops[:-1])
        ready = [fold for fold in self.folds if index in fold.free and fold.free <= bound | {index}]
        last = len(order.indices) + 1 == len(self.indices)
        loop = self.model.loop(bound, index)
        if last and not ready:
            work = self.outer.counts[-1] * before * (loop.entry + loop.trips * loop.each)
            loop = self.model.innermost(loops, bound, work)
        walk_lanes = 1
        trips, each = loop.trips, loop.each + self.model.strides(bound, index, vector)
        if self.goal and index == self.tile and self.goal.target.free <= bound | {index}:
            lanes = vectors.tile_lanes(expr, index, options, bool(ready) or not last)
            trips, vector = math.ceil(trips / lanes), index
        elif last and not (vector or ready or (self.goal and index in self.goal.target.free)):
            if (lanes := vectors.fold_lanes(expr, index, options)) > 1:
                trips, vector = math.ceil(trips / lanes) + 1, index
            elif len(walked := [d for d in loop.drivers if d != loop.tabled]) == 1:
                walk_lanes = vectors.walk_lanes(expr, index, walked[0], loop.tabled, options)
        elif last and not (vector or ready) and len(loop.drivers) == 1:
            walk_lanes = self._result_lanes(loops, loop.drivers[0])
        lanes = vectors.tile_lanes(expr, vector, options, vector != index) if vector else 1
        if last:
            summed = not self.goal or index not in self.goal.target.free
            each += self.model.last_operations(bound, summed) * vectors.instructions(
                expr, vector, lanes, options
            )
        count = min(before * trips, 1e200)
        cost = order.cost + before * (loop.entry + self.model.seeks(loops, loop)) + count * each
        table = tuple(d.access for d in sorted(loop.drivers, key=lambda d: d == loop.tabled))
        longer = Order(
            (*order.indices, index),
            (*order.counts, count),
            cost,
            vector,
            lanes,
            order.inner,
            table if loop.tabled else (),
            walk_lanes,
        )
        return self._with_folds(longer, ready)

    def _result_lanes(self, loops: tuple[Index, ...], walked: Driver) -> int:
        """Lanes for an innermost walk along one of the result's indices."""
        assert self.goal is not None
        target, pattern = self.goal.target, self.goal.pattern
        if pattern is not None:
            return vectors.entry_lanes(self.expr, loops, pattern, self.options)
        if target.sparse_depth or target.free.issuperset(loops):
            return 1
        return vectors.scatter_lanes(self.expr, loops[-1], walked, self.options)

    def _with_folds(self, order: Order, folds: list[Fold]) -> Order:
        for fold in folds:
            loops = self.outer.indices + order.indices
            key = fold, frozenset(loops), loops[-1:], order.vector
            if key not in self._inner:
                outer = Order(
                    loops, (self.outer.counts[-1] * order.counts[-1],), vector=order.vector
                )
                self._inner[key] = Search(self.setting, fold.body, fold.indices, None, outer).best()
            inner = self._inner[key]
            cost = order.cost + order.counts[-1] * fold_cost(fold, inner)
            order = order._replace(cost=cost, inner=(*order.inner, (fold, inner)))
        return order


def fold_cost(fold: Fold, inner: Order) -> float:
    """The cost of a fold's loops. One that ends at its first term is taken to find that soon."""
    return inner.cost * (min(_EARLY / max(inner.counts[-1], 1), 1) if fold.op is FIRST else 1)


def _spent(order: Order) -> float:
    return order.cost + _TRIP * order.counts[-1]
