"""Writes over values that are already there, where most or all of them would stay the same.

`D + A` is a pass over the dense `D`, with vectors, and then one over the entries of `A`. For
`D += A`, the first pass would change nothing, so the update costs only the entries.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from rarefy.base.dtypes import BOOL, is_half
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Gate,
    accesses,
    cast,
    outer_folds,
    replaced,
    uncast,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, CAST, OR
from rarefy.compiler.algebra.reductions import presence
from rarefy.compiler.algebra.support import equals, fill, has_gaps
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.routes import Route
from rarefy.compiler.schedule.tree import Place, Reused
from rarefy.compiler.target import Target
from rarefy.formats.kinds import INDEXED


def patched(
    assignment: Assignment,
    old: str | None,
    name: str,
    plan: Callable[[Assignment], Route],
    machine: Target,
) -> Route | None:
    """`old` is the operand that the target replaces, if any. `name` is free for a temporary."""
    target, body = assignment
    if target.sparse_depth or fill(body) is not None or outer_folds(body):
        return None
    parts = [node for node in walk(body, has_gaps) if has_gaps(node)]
    if not parts or not all(any(a.sparse_depth for a in accesses(part)) for part in parts):
        return None
    background = replaced(body, {part: fill(part) or part for part in parts})
    kept = _simplest(background)
    read = [access for access in accesses(body) if access.tensor == old]
    if isinstance(kept, Access) and read == [kept] and kept.axes == target.axes:
        before, name = Route(), kept.tensor
    else:
        before = plan(Assignment(replace(target, tensor=name), background))
        before = before.because("the result away from the sparse operands' entries")
    there = reduce(lambda a, b: call(BOOL, OR, a, b), map(presence, parts))
    *copies, last = plan(Assignment(target, Gate(body.dtype, there, body, target.gap))).steps
    if last.work > machine.longest_update:
        return None
    patch = last._replace(nest=replace(last.nest, sink=Place(memory=Reused(name))))
    # The copies come first, so that nothing can fail once an operand is being changed.
    return Route(tuple(copies)).then(before).then(Route((patch,)))


def accumulated(
    assignment: Assignment,
    old: str | None,
    plan: Callable[[Assignment], Route],
    estimates: Estimates,
) -> Route | None:
    """`E[p[i],k] += G[i,k]` adds each term to `E` as it comes, and visits no other element.

    That is only for terms that are few next to the elements. Many could be shared among threads,
    and should not each be rounded to the old value's precision.
    """
    target, body = assignment
    total = uncast(body)
    if target.sparse_depth or not isinstance(total, Call) or len(total.args) != 2:
        return None
    kept, terms = map(uncast, total.args)
    if not isinstance(terms, Fold) or terms.op is not total.op or not has_gaps(terms):
        return None
    read = [access for access in accesses(body) if access.tensor == old]
    if read != [kept] or kept in accesses(terms) or read[0].axes != target.axes:
        return None
    if terms.dtype != target.dtype:
        scatters = any(a.axes[-1].level.kind == INDEXED for a in accesses(terms) if a.axes)
        if not scatters or terms.dtype.kind != target.dtype.kind or is_half(target.dtype):
            return None
        terms = Fold(target.dtype, terms.op, terms.indices, cast(terms.body, target.dtype))
    *copies, last = plan(Assignment(target, terms)).steps
    size, machine = estimates.volume(axis.size for axis in target.axes), estimates.target
    if last.work > min(machine.copy_work * size, machine.longest_update):
        return None
    nest = replace(last.nest, sink=Place(memory=Reused(read[0].tensor)), combine=terms.op)
    return Route((*copies, last._replace(nest=nest)))


def _simplest(expr: Expr) -> Expr:
    """Without the operations that leave their first argument as it is."""
    if not isinstance(expr, Call):
        return expr
    first = _simplest(expr.args[0])
    if expr.op is CAST:
        widened = isinstance(first, Call) and first.op is CAST and first.dtype.kind in "fc"
        if widened and (source := first.children[0]).dtype == expr.dtype:
            return source if np.can_cast(source.dtype, first.dtype) else expr
        return expr.with_children((first,))
    neutral = (ADD if expr.op.name == "subtract" else expr.op).identity(expr.dtype)
    # A complex number times 1 is not itself if it has an infinite part.
    exact = first.dtype == expr.dtype and (expr.dtype.kind != "c" or neutral == 0)
    return first if exact and len(expr.args) == 2 and equals(expr.args[1], neutral) else expr
