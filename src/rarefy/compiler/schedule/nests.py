"""Plans one assignment as one loop nest, with its operands as they are stored."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    rewrite,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, EVERYWHERE, OR, WHERE, Operator
from rarefy.compiler.algebra.support import equals, fill, identity
from rarefy.compiler.schedule import entries, vectors
from rarefy.compiler.schedule.ordering import Goal, Order, Search, Setting
from rarefy.compiler.schedule.products import hoisted
from rarefy.compiler.schedule.sinks import SinkChooser, shared_pattern
from rarefy.compiler.schedule.steps import Limit, Nest, Options, Store
from rarefy.compiler.schedule.twins import with_one_walk


class Candidate(NamedTuple):
    source: Assignment
    nest: Nest
    price: float  # with the gain from threads
    work: float  # without it
    loops: float  # the part of that which is not the sink's
    entries: float
    trips: float  # of the first loop
    owned: bool  # chunks of the first loop write to separate parts of the result


def plan_nest(assignment: Assignment, limits: tuple[Limit, ...], setting: Setting) -> Candidate:
    target, body = assignment.target, with_one_walk(assignment.body, setting.estimates)
    pattern = shared_pattern(target, body)
    # The padding of blocks is among the values, and a forced order names the indices.
    if not limits and not setting.options.order:
        body = entries.with_listed_folds(Assignment(target, body), setting.estimates)
        if pattern and (
            flat := entries.mapped(Assignment(target, body), pattern, setting.estimates)
        ):
            candidate = _plan(flat, flat, None, (), setting)
            nest = candidate.nest._replace(sink=Store(pattern, whole=target))
            return candidate._replace(source=assignment, nest=nest)
    return _plan(assignment, Assignment(target, body), pattern, limits, setting)


def _plan(
    source: Assignment,
    assignment: Assignment,
    pattern: Access | None,
    limits: tuple[Limit, ...],
    setting: Setting,
) -> Candidate:
    (target, body), options = assignment, setting.options
    if not target.sparse_depth or pattern is not None:
        body = _sampled_inside(body)
    op: Operator | None = None
    indices = tuple(index for axis in target.axes for index in axis.subscript.indices)
    if isinstance(body, Fold):
        op, indices, body = body.op, indices + body.indices, body.body
    if isinstance(body, Access) and body.raw:
        # It can only be walked as it is stored, and its duplicates add up.
        options = options._replace(order=tuple(str(axis.subscript) for axis in body.axes))
        op = OR if body.dtype == BOOL else ADD
    chooser = SinkChooser(target, body, pattern, setting.estimates, options)
    goal = Goal(target, None if limits else pattern, chooser.state, chooser.price)
    order = Search(setting._replace(options=options), body, indices, goal).best()

    looped = order.indices[: chooser.looped(order.indices)]
    orders = {frozenset(fold.indices): inner for fold, inner in _inner_orders(order)}

    def in_order(node: Expr) -> Expr:
        if not isinstance(node, Fold):
            return node
        return _fold(node.op, orders[frozenset(node.indices)].indices, node.body, options)

    body = rewrite(body, in_order)
    if op is not None:
        # Threads can split the first loop only if it is the outermost operation.
        body = _fold(op, order.indices[len(looped) :], body, options, keep=int(not looped))
    every = [order, *(inner for _, inner in _inner_orders(order))]
    lanes = _lanes(target, body, {each.vector for each in every}, options)
    for index in (each.indices[-1] for each in every if each.walk_lanes > 1):
        if (count := min(each.walk_lanes for each in every if index in each.indices)) > 1:
            lanes[index] = count
    nest = Nest(
        target,
        looped,
        op if chooser.raw or not target.free.issuperset(looped) else None,
        body,
        chooser.sink(order),
        limits,
        tuple(lanes.items()),
        tuple(dict.fromkeys(each.table for each in every if each.table)),
        order.indices[0] if order.indices else None,
        options.vector_bytes if options.vector_width != 1 else 0,
        options.reassociate,
    )
    writes = chooser.writes(order) * (lanes.get(order.vector, 1) if order.vector in looped else 1)
    costs = chooser.price(order), chooser.work(order), order.cost
    trips = order.counts[min(len(order.indices), 1)]
    return Candidate(source, nest, *costs, writes, trips, chooser.owns(order.indices))


def _inner_orders(order: Order) -> Iterator[tuple[Fold, Order]]:
    for fold, inner in order.inner:
        yield fold, inner
        yield from _inner_orders(inner)


def _fold(
    op: Operator, indices: tuple[Index, ...], body: Expr, options: Options, keep: int = 0
) -> Expr:
    if options.reassociate or not indices:
        return hoisted(op, indices, body, keep)
    return Fold(body.dtype, op, indices, body)


def _lanes(
    target: Access, body: Expr, chosen: set[Index | None], options: Options
) -> dict[Index, int]:
    folds = [node for node in walk(body) if isinstance(node, Fold)]
    lanes = {}
    for index in sorted(index for index in chosen if index is not None):
        holds_loops = any(index in fold.free for fold in folds)
        if index in target.free:
            lanes[index] = vectors.tile_lanes(body, index, options, holds_loops)
        elif not holds_loops:
            # Two folds may share indices, as a sum and the count of its terms do.
            lanes[index] = min(
                vectors.fold_lanes(fold.body, index, options) if index == fold.indices[-1] else 1
                for fold in folds
                if index in fold.indices
            )
    return {index: count for index, count in lanes.items() if count > 1}


def _sampled_inside(body: Expr) -> Expr:
    """A fold that is wanted on a pattern, as a fold whose terms are limited to that pattern.

    The two differ only in which zeros are entries, and here that is already settled.
    """
    match body:
        case Call(op=op, args=(Present() as mask, Call(op=inner, args=(Fold() as fold,)), zero)):
            neutral = identity(fold.op, fold.dtype)
            gaps_agree = equals(zero, neutral.value) and equals(fill(fold.body), neutral.value)
            if op is WHERE and inner is EVERYWHERE and gaps_agree:
                return replace(fold, body=Gate(fold.dtype, mask, fold.body, neutral))
    return body
