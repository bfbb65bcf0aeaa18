"""Gives a step of its own to a fold that has few results and many terms.

On a CPU, the sum in `y[i] = x[i] / sum(x[j], j)` is computed once, ahead of the loop. On a grid
every team would compute it again, and no more than one warp could work on it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rarefy.compiler.algebra.expr import Expr, Fold, Gate, Index, constant, replaced
from rarefy.compiler.algebra.operators import OR
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.reductions import fold as make_fold
from rarefy.compiler.algebra.reductions import presence
from rarefy.compiler.algebra.support import fill, has_gaps, leaves, support
from rarefy.compiler.schedule.grid.target import GridTarget
from rarefy.compiler.schedule.grid.tree import WARP
from rarefy.compiler.schedule.grid.trips import Bound, points
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.steps import Step
from rarefy.compiler.schedule.tree import Nest, Place
from rarefy.formats.levels import family

_REASON = "this reduction has too few results to keep a grid busy inside the next step"


def with_folds_apart(step: Step, setting: Setting, target: GridTarget) -> Iterator[Step]:
    nest, count = step.nest, 0
    while (fold := _starved(nest, setting, target)) is not None:
        name, count = f"{nest.target.tensor}f{count}", count + 1
        first = _alone(fold, name, nest, setting)
        yield from with_folds_apart(Step(first, _REASON), setting, target)
        stand_in: Expr = first.target
        if has_gaps(fold):  # a dense array cannot say where its gaps are, so a second one does
            there = make_fold(OR, fold.indices, presence(fold.body))
            marks = _alone(there, f"{name}m", nest, setting)
            yield from with_folds_apart(Step(marks, _REASON), setting, target)
            stand_in = Gate(fold.dtype, marks.target, first.target, first.target.gap)
        changed = replace(nest, body=replaced(nest.body, {fold: stand_in}))
        nest = grown(changed, target, limits=nest.limits)
    yield step._replace(nest=nest)


def _starved(nest: Nest, setting: Setting, target: GridTarget) -> Fold | None:
    pattern = nest.sink.pattern if isinstance(nest.sink, Place) else None
    for branch in nest.all_branches():
        fold = branch.fold
        whole = fold == nest.body and fold.free == nest.target.free and not nest.target.sparse_depth
        if whole or pattern in leaves(support(fold)):
            continue
        results = setting.estimates.volume(index.extent for index in fold.free)
        terms = points(branch.loops, fold.body, Bound(fold.free), setting)
        if not fold.free and (terms > WARP or any(loop.find.levels for loop in branch.loops)):
            return fold
        if terms > target.long_fold and results * WARP < target.threads / 4:
            return fold
    return None


def _alone(expr: Expr, name: str, nest: Nest, setting: Setting) -> Nest:
    order: list[Index] = [loop.index for loop in nest.all_loops() if loop.index in expr.free]
    order = list(dict.fromkeys(order))
    gap = fill(expr) or constant(expr.dtype, 0)
    target = whole_access(name, family("dense", range(len(order))), order, gap)
    setting.estimates.record(target, 0)
    root = Nest(target, expr, Place(), None, 0, nest.reassociate)
    return grown(root, setting.target, order=order, limits=nest.limits)
