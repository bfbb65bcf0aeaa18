"""Sums over a sparse pattern plus a background, without visiting every point.

`sum((A[i,j] + u[i]*v[j]) * x[j], j)` has no gaps, and nor has `sum(exp(A[i,j]) * x[j], j)`.
But each is a sum over entries plus one that is cheap, because it does not involve `A`.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from rarefy.algebra.evaluate import call
from rarefy.algebra.expr import (
    TRUE,
    Call,
    Const,
    Expr,
    Gate,
    Index,
    accesses,
    constant,
    operands_of,
)
from rarefy.algebra.operators import ADD, MULTIPLY, OPERATORS
from rarefy.algebra.reductions import reduction
from rarefy.algebra.support import equals, fill

_MOST_TERMS = 8


def split_sum(indices: tuple[Index, ...], body: Expr) -> Expr | None:
    """The sum as several cheaper ones, if there are such. It is the same only if it is finite."""
    if fill(body) is not None or not 1 < len(terms := _terms(body, indices)) <= _MOST_TERMS:
        return None
    dense = (
        factor
        for term in terms
        if not equals(fill(term), 0)
        for factor in operands_of(term, MULTIPLY)
    )
    if any(factor.free == body.free for factor in dense):
        return None
    sums = (reduction(ADD, indices, term) for term in terms)
    return reduce(lambda a, b: call(body.dtype, ADD, a, b), sums)


def _terms(expr: Expr, indices: tuple[Index, ...]) -> list[Expr]:
    """Terms that add up to `expr`, each either free of gaps or with gaps of zero."""
    dtype, gap = expr.dtype, fill(expr)
    varies = any(a.sparse_depth and not a.free.isdisjoint(indices) for a in accesses(expr))
    if not varies or equals(gap, 0) or (isinstance(gap, Const) and not np.isfinite(gap.value)):
        return [expr]
    if gap is not None:
        return [
            Gate(dtype, TRUE, call(dtype, OPERATORS["subtract"], expr, gap), constant(dtype, 0)),
            gap,
        ]
    if not isinstance(expr, Call) or expr.op.name not in ("add", "subtract", "multiply"):
        return [expr]
    left, right = (_terms(arg, indices)[: _MOST_TERMS + 1] for arg in expr.args)
    if expr.op is MULTIPLY:
        return [call(dtype, MULTIPLY, a, b) for a in left for b in right]
    if expr.op.name == "subtract":
        right = [call(dtype, MULTIPLY, constant(dtype, -1), term) for term in right]
    return left + right
