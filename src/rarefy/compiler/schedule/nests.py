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
from rarefy.compiler.rewrite import entries
from rarefy.compiler.rewrite.blocks import Limit
from rarefy.compiler.rewrite.products import hoisted
from rarefy.compiler.rewrite.twins import with_one_walk
from rarefy.compiler.schedule import vectors
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Goal, Order, Search, Setting
from rarefy.compiler.schedule.sinks import SinkChooser, shared_pattern
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.schedule.tree import Assemble, Loop, Nest, Place, Table, Vector

_GROWING = 80  # the effort of making a tree, beside that of pricing its loops


class Candidate(NamedTuple):
    source: Assignment
    nest: Nest
    price: float  # with the gain from threads, and the cost of starting a step
    work: float  # without it
    order: Order
    entries: float
    reason: str = ""  # why it is a step of its own


def plan_nest(assignment: Assignment, limits: tuple[Limit, ...], setting: Setting) -> Candidate:
    target, body = assignment.target, with_one_walk(assignment.body, setting.estimates.patterns)
    pattern = shared_pattern(target, body)
    # The padding of blocks is among the values, and a forced order names the indices.
    if not limits and not setting.options.order:
        body = entries.with_listed_folds(Assignment(target, body))
        if pattern and (flat := entries.mapped(Assignment(target, body), pattern)):
            candidate = _plan(flat, flat, None, (), setting)
            nest = replace(candidate.nest, sink=Place(pattern, whole=target))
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
    setting.effort.left -= _GROWING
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
    chooser = SinkChooser(target, body, pattern, setting)
    goal = Goal(target, None if limits else pattern, chooser.state, chooser.price)
    order = Search(setting._replace(options=options), body, indices, goal).best()

    looped = order.indices[: chooser.looped(order.indices)]
    body, wishes = arranged(target, body, op, order, looped, options)
    sink = chooser.sink(order)
    root = Nest(
        _assembled(target) if isinstance(sink, Assemble) else target,
        body,
        sink,
        op if chooser.raw or not target.free.issuperset(looped) else None,
        options.target.vector_bytes if options.vector_width != 1 else 0,
        options.reassociate,
    )
    nest = grown(root, options.target, *wishes, order=looped, limits=limits)
    lanes = next((w.lanes for w in wishes if w.index == order.vector and w.index in looped), 1)
    writes = chooser.writes(order) * lanes
    price = (chooser.price(order) + options.target.step) * setting.estimates.share(source.body)
    return Candidate(source, nest, price, chooser.work(order, sink), order, writes)


def arranged(
    target: Access,
    body: Expr,
    op: Operator | None,
    order: Order,
    looped: tuple[Index, ...],
    options: Options,
) -> tuple[Expr, list[Loop]]:
    """The body with its folds in the order that was found, and how their loops should run.

    The indices that are not `looped` become a fold by `op`.
    """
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
        # Folds that share an index share its wish, so each must want lanes for that very loop.
        sharing = [each for each in every if index in each.indices]
        if all(each.indices[-1] == index and each.walk_lanes > 1 for each in sharing):
            lanes[index] = min(each.walk_lanes for each in sharing)
    wishes = {index: Loop(index, run=Vector(count)) for index, count in lanes.items()}
    for each in (each for each in every if each.table):
        wish = wishes.get(index := each.indices[-1]) or Loop(index)
        wishes[index] = replace(wish, find=Table(each.table, 4 * options.target.lopsided))
    return body, list(wishes.values())


def _assembled(target: Access) -> Access:
    """The levels as kernels build them. The caller converts them to the result's own."""
    kinds = (axis.level._replace(kind=axis.level.kind.assembled) for axis in target.axes)
    axes = (axis._replace(level=level) for axis, level in zip(target.axes, kinds, strict=True))
    return replace(target, axes=tuple(axes))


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
