"""Searches for the cheapest loop order, for operands whose storage orders are fixed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from rarefy.algebra.expr import Access, Expr, Fold, Index, walk
from rarefy.plan import vectors
from rarefy.plan.estimates import Estimates
from rarefy.plan.loop_costs import CostModel, operations
from rarefy.plan.steps import Options


class Order(NamedTuple):
    """Loops chosen so far, outermost first."""

    indices: tuple[Index, ...] = ()
    count: float = 1.0  # how often the innermost is reached
    cost: float = 0.0
    vector: Index | None = None
    inner: tuple[tuple[Fold, Order], ...] = ()  # the orders of the folds that are evaluated inside
    counts: tuple[float, ...] = ()  # `count` after each loop


class Goal(NamedTuple):
    """What the search needs to know of the place where results go."""

    target: Access
    state: Callable[[tuple[Index, ...]], object]  # orders that agree on this are priced alike
    price: Callable[[Order], float]  # of a complete order


class Search:
    def __init__(self, estimates: Estimates, options: Options, width: int) -> None:
        self.estimates, self.options, self.width = estimates, options, width
        self._folds: dict[tuple[Fold, frozenset[Index], Index | None], Order] = {}

    def best(
        self,
        expr: Expr,
        indices: tuple[Index, ...],
        goal: Goal | None = None,
        outer: frozenset[Index] = frozenset(),
        vector: Index | None = None,
    ) -> Order:
        """Dynamic programming over the sets of bound indices, within a beam."""
        model = CostModel(expr, self.estimates, goal.target if goal else None)
        folds = [node for node in walk(expr) if isinstance(node, Fold)]
        tile = self._tile_index(expr, goal)
        start = Order(vector=vector)
        # A fold that needs none of an inner fold's indices was evaluated, and priced, outside it.
        start = self._with_folds(start, [f for f in folds if goal and not f.free], outer)

        def extend(order: Order, index: Index) -> Order:
            bound = outer.union(order.indices)
            loop = model.loop(bound, index)
            trips, vector = loop.trips, order.vector
            last = len(order.indices) + 1 == len(indices)
            ready = [f for f in folds if index in f.free and f.free <= bound | {index}]
            if goal and index == tile and goal.target.free <= bound | {index}:
                lanes = vectors.tile_lanes(expr, index, self.options, bool(ready) or not last)
                trips, vector = math.ceil(trips / lanes), index
            each = loop.each
            if last:
                work = operations(expr, bound) * self._registers(expr, vector)
                reduces = goal is None or index not in goal.target.free
                if reduces and not vector and not ready and self.folds_in_lanes(expr, index):
                    trips, vector = (
                        math.ceil(trips / vectors.fold_lanes(expr, index, self.options)) + 1,
                        index,
                    )
                each += work
            count = min(order.count * trips, 1e200)
            cost = order.cost + order.count * loop.entry + count * each
            longer = Order(
                (*order.indices, index), count, cost, vector, order.inner, (*order.counts, count)
            )
            return self._with_folds(longer, ready, bound | {index})

        def total(order: Order) -> float:
            return goal.price(order) if goal else order.cost

        # A greedy order bounds the search: most others soon cost more than all of it.
        greedy = start
        for _ in indices:
            longer = [extend(greedy, index) for index in self._allowed(greedy, indices)]
            greedy = min(longer, key=lambda order: order.cost)
        ceiling, frontier = 4 * total(greedy), [start]  # threads take off at most that factor
        for _ in indices:
            kept: dict[object, Order] = {}
            for order in frontier:
                for index in self._allowed(order, indices):
                    if (new := extend(order, index)).cost > ceiling:
                        continue
                    key = frozenset(new.indices), new.vector, goal and goal.state(new.indices)
                    if key not in kept or _promise(new) < _promise(kept[key]):
                        kept[key] = new
            frontier = sorted(kept.values(), key=_promise)[: self.width]
        return min([*frontier, greedy], key=total)

    def folds_in_lanes(self, expr: Expr, index: Index) -> bool:
        return (
            self.options.reassociate
            and vectors.fold_lanes(expr, index, self.options) > 1
            and vectors.can_vectorize(expr, index)
            and not vectors.gathers(expr, index)
        )

    def _with_folds(self, order: Order, folds: list[Fold], bound: frozenset[Index]) -> Order:
        for fold in folds:
            key = fold, bound, order.vector
            if key not in self._folds:
                self._folds[key] = self.best(fold.body, fold.indices, None, bound, order.vector)
            inner = self._folds[key]
            order = order._replace(
                cost=order.cost + order.count * inner.cost, inner=(*order.inner, (fold, inner))
            )
        return order

    def _tile_index(self, expr: Expr, goal: Goal | None) -> Index | None:
        if (
            goal is None
            or vectors.register_lanes(expr, self.options) == 1
            or expr.dtype.kind == "c"
        ):
            return None
        target = goal.target
        for index in sorted(target.free):
            if vectors.adjacent(target, index) and vectors.can_vectorize(target, index):
                return index if vectors.can_vectorize(expr, index) else None
        return None

    def _registers(self, expr: Expr, vector: Index | None) -> float:
        if vector is None:
            return 1
        lanes = vectors.tile_lanes(expr, vector, self.options, True)
        return math.ceil(
            lanes / vectors.register_lanes(expr, self.options)
        ) + lanes * vectors.gathers(expr, vector)

    def _allowed(self, order: Order, indices: tuple[Index, ...]) -> list[Index]:
        left = [index for index in indices if index not in order.indices]
        forced = self.options.order or ()
        first = min((forced.index(i.label) for i in left if i.label in forced), default=0)
        return [i for i in left if i.label not in forced or forced.index(i.label) == first]


def _promise(order: Order) -> float:
    return order.cost + 8 * order.count
