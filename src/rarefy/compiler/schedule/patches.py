"""Writes over values that are already there, where most or all of them would stay the same.

`D + A` is a pass over the dense `D`, with vectors, and then one over the entries of `A`. For
`D += A`, the first pass would change nothing, so the update costs only the entries.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Beside,
    Call,
    Expr,
    Gate,
    accesses,
    outer_folds,
    replaced,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, CAST, OR
from rarefy.compiler.algebra.reductions import presence
from rarefy.compiler.algebra.support import EVERYWHERE, equals, fill, has_gaps, support
from rarefy.compiler.schedule.routes import Route
from rarefy.compiler.schedule.steps import LONGEST_UPDATE, Nest, Store


def patched(
    assignment: Assignment, old: str | None, name: str, plan: Callable[[Assignment], Route]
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
    *copies, last = plan(Assignment(target, Gate(body.dtype, there, body, target.gap))).stages
    if last.candidate.work > LONGEST_UPDATE:
        return None
    patch = last.candidate._replace(nest=last.candidate.nest._replace(sink=Store(over=name)))
    # The copies come first, so that nothing can fail once an operand is being changed.
    return Route(tuple(copies)).then(before).then(Route((last._replace(candidate=patch),)))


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


def in_place(nest: Nest, old: str) -> Nest:
    """The nest writing over `old`, if it reads each old value just before it replaces it."""
    sink = nest.sink
    if not isinstance(sink, Store) or sink.partial or sink.over or nest.combine or nest.limits:
        return nest
    reads = [
        node.leader if isinstance(node, Beside) else node
        for node in walk(nest.body)
        if isinstance(node, Access | Beside) and node.tensor == old
    ]
    if not reads or any(not isinstance(a, Access) or a.axes != nest.target.axes for a in reads):
        return nest
    if support(nest.body) != (sink.pattern if nest.target.sparse_depth else EVERYWHERE):
        return nest
    if nest.target.sparse_depth and set(reads) != {sink.pattern}:
        return nest
    return nest._replace(sink=replace(sink, over=old, by_chunk=False))
