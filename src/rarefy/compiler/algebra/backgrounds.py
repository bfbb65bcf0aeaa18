"""Sums over a sparse pattern plus a background, without visiting every point.

`sum((A[i,j] + u[i]*v[j]) * x[j], j)` has no gaps, and nor has `sum(exp(A[i,j]) * x[j], j)`.
But each is a sum over entries plus one that is cheap, because it does not involve `A`.
So is `sum(abs(A[i,j] - x[j]), j)`: the sum of `abs(x[j])`, corrected at each entry.
And `sum((A[i,j] - u[i]*v[j])**2, i, j)` is the correction of a sum that can be factored.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, reduce

import numpy as np

from rarefy.base.dtypes import BOOL, FLOAT64
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.default_format import is_full, is_spread
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    TRUE,
    Access,
    Const,
    Expr,
    Fold,
    Gate,
    Index,
    accesses,
    cast,
    constant,
    has_operand_over,
    is_narrow,
    operands_of,
    outer_folds,
)
from rarefy.compiler.algebra.guards import require, require_finite
from rarefy.compiler.algebra.operators import ADD, AND, MULTIPLY, OPERATORS
from rarefy.compiler.algebra.polynomials import MOST_TERMS, Expansion, holds_low_rank, is_low_rank
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.algebra.reductions import fold, pattern_among, pattern_within, reduction
from rarefy.compiler.algebra.support import equals, fill, is_uniform

_LEAST_LEFT = 1e-3  # of the background's magnitude; a correction then costs three digits at most


def sum_in_parts(indices: tuple[Index, ...], body: Expr, context: Context) -> Expr | None:
    """The sum as several cheaper ones, if there are such. Small sums would only lose accuracy."""
    if Guess.SPLIT in context.refuted or len(body.free) < 2 or not _is_crowded(indices, body):
        return None
    if _is_plain_product(body):  # asked first, so that its plan holds on both sides of any size
        return None
    # The guard visits every result, which a mask around a huge one would not.
    results, target = body.free.difference(indices), context.target
    if context.exceeds(results, target.most_split):
        return None
    if not context.exceeds(body.free, target.split_from - 1):
        return None
    ways = [_split, _corrected, _factored]
    if fill(body) is not None and not holds_low_rank(body, context):
        # Such gaps come from row sums. Splitting goes last: it alone does not test its accuracy.
        exact = pattern_within(indices, body) or not is_spread(body)
        ways = [_corrected, _factored] + ([] if exact else [_split])
    return next(filter(None, (way(indices, body, context) for way in ways)), None)


def _is_plain_product(body: Expr) -> bool:
    factors = operands_of(body, MULTIPLY)
    return all(isinstance(f, Access) and (fill(f) is None or equals(fill(f), 0)) for f in factors)


def _is_crowded(indices: tuple[Index, ...], body: Expr) -> bool:
    """True unless the sum has gaps that its result should keep."""
    return is_spread(body) or (equals(fill(body), 0) and is_full(fold(ADD, indices, body)))


def _split(indices: tuple[Index, ...], body: Expr, context: Context) -> Expr | None:
    """As a sum of products, each either free of gaps or with gaps of zero."""
    dtype = body.dtype

    def leaf(expr: Expr) -> list[Expr] | None:
        gap = fill(expr)
        mixed = gap is not None and len(expr.free) > 1 and not isinstance(expr, Fold)
        if is_spread(expr) and (mixed or holds_low_rank(expr, context)):
            return None
        varies = any(a.sparse_depth and not a.free.isdisjoint(indices) for a in accesses(expr))
        if not varies or equals(gap, 0) or (isinstance(gap, Const) and not np.isfinite(gap.value)):
            return [expr]
        if gap is None:
            return [expr] if isinstance(expr, Fold) else None
        shifted = call(expr.dtype, OPERATORS["subtract"], expr, gap)
        return [Gate(expr.dtype, TRUE, shifted, constant(expr.dtype, 0)), gap]

    terms = Expansion(dtype, leaf, False, context).terms(body)
    if len(terms) > MOST_TERMS or not (len(terms) > 1 or terms[0].indices):
        return None
    dense = (term.product for term in terms if not equals(fill(term.product), 0))
    factors = (factor for product in dense for factor in operands_of(product, MULTIPLY))
    if any(factor.free >= body.free or not is_narrow(factor) for factor in factors):
        return None
    total = total_of(reduction(ADD, indices + own, product) for own, product in terms)
    if len(terms) > 1:
        require_finite(total, Guess.SPLIT, context)
    return total


def _corrected(indices: tuple[Index, ...], body: Expr, context: Context) -> Expr | None:
    """As the sum of a background that lacks one of the result's indices, plus corrections."""
    patterns = (pattern_within((index,), body) for index in sorted(body.free.difference(indices)))
    usable = (p for p in patterns if p and p[1].free.issuperset(indices))
    if body.dtype.kind not in "fiu" or (pattern := next(usable, None)) is None:
        return None
    term, background = _wide(body), _wide(pattern[1])
    change = partial(_change, indices, pattern[0])
    total = total_of([reduction(ADD, indices, background), change(term, background)])
    if total.dtype.kind == "f":  # integers wrap, so nothing is lost
        size = reduction(ADD, indices, magnitude(background))
        lost = change(magnitude(background), magnitude(term))
        require(_at_most(lost, size, 1 - _LEAST_LEFT), Guess.SPLIT, context)
    return cast(total, body.dtype)


def _factored(indices: tuple[Index, ...], body: Expr, context: Context) -> Expr | None:
    """As the sum of a background that can be multiplied out and factored, plus corrections."""

    def is_background(node: Expr) -> bool:
        return node.free <= body.free and is_spread(node) and not has_operand_over(node, body.free)

    def leaf(expr: Expr) -> list[Expr] | None:
        return [expr] if is_narrow(expr) else None

    pattern = pattern_among(is_background, body)
    if pattern is None and not (is_background(body) and holds_low_rank(body, context)):
        return None
    background = _wide(pattern[1] if pattern else body)
    if background.dtype.kind not in "fiu" or background.free != body.free:
        return None
    if not all(is_low_rank(f, context) or leaf(f) for f in outer_folds(background)):
        return None
    terms = Expansion(background.dtype, leaf, True, context).terms(background)
    factors = [factor for term in terms for factor in operands_of(term.product, MULTIPLY)]
    if len(terms) > MOST_TERMS or not all(map(leaf, factors)):
        return None
    sums = [reduction(ADD, indices + own, product) for own, product in terms]
    if pattern:
        sums.append(_change(indices, pattern[0], _wide(body), background))
    sums = [part if part.free or is_uniform(part) else context.scalar(part) for part in sums]
    total = total_of(sums)
    if total.dtype.kind == "f":
        require(cancels_little(total, total_of(map(magnitude, sums))), Guess.SPLIT, context)
    return cast(total, body.dtype)


def _wide(expr: Expr) -> Expr:
    return cast(expr, FLOAT64) if expr.dtype.kind == "f" else expr


def magnitude(expr: Expr) -> Expr:
    return call(expr.dtype, OPERATORS["absolute"], expr)


def total_of(parts: Iterable[Expr]) -> Expr:
    return reduce(lambda a, b: call(a.dtype, ADD, a, b), parts)


def _change(indices: tuple[Index, ...], there: Expr, new: Expr, old: Expr) -> Expr:
    """The sum of `new - old` over the pattern's entries."""
    difference = call(new.dtype, OPERATORS["subtract"], new, old)
    return fold(ADD, indices, Gate(new.dtype, there, difference, constant(new.dtype, 0)))


def cancels_little(total: Expr, size: Expr) -> Expr:
    """True if the total is finite, and not small next to the summed magnitudes of its parts."""
    return _at_most(size, magnitude(total), 1 / _LEAST_LEFT)


def _at_most(small: Expr, large: Expr, factor: float) -> Expr:
    bound = call(large.dtype, MULTIPLY, large, constant(large.dtype, factor))
    finite = call(BOOL, OPERATORS["isfinite"], large)
    return call(BOOL, AND, finite, call(BOOL, OPERATORS["less_equal"], small, bound))
