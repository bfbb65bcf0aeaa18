"""Plans one assignment as one loop nest, with its operands as they are stored."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from rarefy.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    accesses,
    rewrite,
    walk,
)
from rarefy.algebra.operators import ADD, EVERYWHERE, OR, WHERE, Operator
from rarefy.algebra.support import equals, fill, identity
from rarefy.dtypes import BOOL
from rarefy.plan import vectors
from rarefy.plan.estimates import Estimates
from rarefy.plan.loop_costs import CostModel
from rarefy.plan.ordering import Goal, Order, Search
from rarefy.plan.products import hoisted
from rarefy.plan.sinks import SinkChooser, affordable, shared_pattern
from rarefy.plan.steps import Limit, Nest, Options


class Candidate(NamedTuple):
    source: Assignment
    nest: Nest
    price: float  # with the gain from threads
    work: float  # without it
    loops: float  # the part of that which is not the sink's
    entries: float
    trips: float  # of the first loop
    owned: bool  # chunks of the first loop write to separate parts of the result


def plan_nest(
    assignment: Assignment,
    limits: tuple[Limit, ...],
    estimates: Estimates,
    options: Options,
    width: int,
) -> Candidate:
    target, body = assignment
    pattern = shared_pattern(target, body)
    if not target.sparse_depth or pattern is not None:
        body = _sampled_inside(body)
    op, summed = None, ()  # type: tuple[Operator | None, tuple[Index, ...]]
    if isinstance(body, Fold):
        op, summed, body = body.op, body.indices, body.body
    outputs = tuple(index for axis in target.axes for index in axis.subscript.indices)
    chooser = SinkChooser(target, body, pattern, estimates, options)
    if isinstance(body, Access) and body.raw:  # it can only be walked as it is stored
        options = options._replace(order=tuple(str(axis.subscript) for axis in body.axes))
    search = Search(estimates, options, width)
    order = search.best(body, outputs + summed, Goal(target, chooser.state, chooser.price))

    looped = chooser.looped(order.indices)
    details = _Details(estimates, options)
    details.collect(body, order, ())
    body = rewrite(body, details.ordered)
    if op is not None:
        # Threads can split the first loop only if it is the outermost operation.
        body = details.fold(op, order.indices[looped:], body, keep=int(not looped))
    for fold in walk(body):
        # Two folds may share indices, as a sum and the count of its terms do.
        for index in fold.indices if isinstance(fold, Fold) else ():
            inner = any(index in node.free for node in walk(fold.body) if isinstance(node, Fold))
            if inner or index != fold.indices[-1] or not search.folds_in_lanes(fold.body, index):
                details.lanes.pop(index, None)
    if order.vector in target.free:
        assert order.vector is not None
        inside = any(order.vector in node.free for node in walk(body) if isinstance(node, Fold))
        details.lanes[order.vector] = vectors.tile_lanes(body, order.vector, options, inside)
    if chooser.raw:
        op = OR if body.dtype == BOOL else ADD
    scatters = chooser.raw or not target.free.issuperset(order.indices[:looped])
    nest = Nest(
        target,
        order.indices[:looped],
        op if scatters else None,
        body,
        chooser.sink(order),
        limits,
        tuple((index, lanes) for index, lanes in details.lanes.items() if lanes > 1),
        tuple(details.tables),
        order.indices[0] if order.indices else None,
        options.vector_bytes if options.vector_width != 1 else 0,
        options.reassociate,
    )
    owned = chooser.owns(order.indices)
    entries = chooser.writes(order) * (
        dict(nest.lanes).get(order.vector, 1) if order.vector in target.free else 1
    )  # type: ignore[arg-type]
    price = chooser.price(order)
    work = price * (chooser.speedup(order) if owned else 1)
    trips = order.counts[0] if order.counts else 1
    return Candidate(assignment, nest, price, work, order.cost, entries, trips, owned)


def _sampled_inside(body: Expr) -> Expr:
    """A fold that is wanted on a pattern, as a fold whose terms are limited to that pattern.

    The two differ only in which zeros are entries, and here that is already settled.
    """
    match body:
        case Call(op=op, args=(Present() as mask, Call(op=inner, args=(Fold() as fold,)), zero)):
            neutral = identity(fold.op, fold.dtype)
            if op is WHERE and inner is EVERYWHERE and equals(zero, neutral.value):
                if equals(fill(fold.body), neutral.value):
                    return replace(fold, body=Gate(fold.dtype, mask, fold.body, neutral))
    return body


class _Details:
    """What follows from an order: the orders of inner folds, vector lanes and lookup tables."""

    def __init__(self, estimates: Estimates, options: Options) -> None:
        self.estimates, self.options = estimates, options
        self.lanes: dict[Index, int] = {}
        self.tables: dict[tuple[Access, int], None] = {}
        self.orders: dict[frozenset[Index], tuple[Index, ...]] = {}

    def collect(self, expr: Expr, order: Order, outer: tuple[Index, ...], times: float = 1) -> None:
        if order.vector is not None and order.vector == order.indices[-1]:
            self.lanes.setdefault(
                order.vector, vectors.fold_lanes(expr, order.vector, self.options)
            )
        if order.indices and not any(order.indices[-1] in f.free for f, _ in order.inner):
            self._find_tables(expr, outer + order.indices, order.cost * times)
        for fold, inner in order.inner:
            self.orders[frozenset(fold.indices)] = inner.indices
            depth = max((n + 1 for n, i in enumerate(order.indices) if i in fold.free), default=0)
            reached = times * (order.counts[depth - 1] if depth else 1)
            if inner.vector is not None and inner.vector not in fold.indices:
                inner = inner._replace(vector=None)
            self.collect(fold.body, inner, outer + order.indices[:depth], reached)

    def ordered(self, node: Expr) -> Expr:
        if not isinstance(node, Fold):
            return node
        return self.fold(node.op, self.orders.get(frozenset(node.indices), node.indices), node.body)

    def fold(self, op: Operator, indices: tuple[Index, ...], body: Expr, keep: int = 0) -> Expr:
        if self.options.reassociate or not indices:
            return hoisted(op, indices, body, keep)
        return Fold(body.dtype, op, indices, body)

    def _find_tables(self, expr: Expr, loops: tuple[Index, ...], work: float) -> None:
        """A segment that meets many others in the innermost loop is spread out once, by coordinate."""
        model = CostModel(expr, self.estimates)
        drivers = model.loop(frozenset(loops[:-1]), loops[-1]).drivers
        if (
            len(drivers) != 2
            or len([a for a in accesses(expr) if loops[-1] in a.free and a.sparse_depth]) > 2
        ):
            return
        for driver in drivers:
            access, axis = driver.access, driver.access.axes[driver.depth]
            plain = (
                axis.subscript.bare
                and not axis.level.kind.full
                and not access.repeats(driver.depth)
            )
            if access not in model.required or not plain or axis.size != loops[-1].extent:
                return
        reused = [d for d in drivers if len(loops) > 1 and loops[-2] not in d.access.free]
        if any(self.estimates.entries(d.access) >= 2**31 for d in reused):
            return
        if len(reused) == 1 and affordable(self.estimates.extent(loops[-1]), work):
            self.tables[reused[0].access, reused[0].depth] = None
