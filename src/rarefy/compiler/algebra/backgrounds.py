"""Sums over a sparse pattern plus a background, without visiting every point.

`sum((A[i,j] + u[i]*v[j]) * x[j], j)` has no gaps, and nor has `sum(exp(A[i,j]) * x[j], j)`.
But each is a sum over entries plus one that is cheap, because it does not involve `A`.
So is `sum(abs(A[i,j] - x[j]), j)`: the sum of `abs(x[j])`, corrected at each entry.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from rarefy.base.dtypes import BOOL, FLOAT64
from rarefy.compiler.algebra.default_format import is_full
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    TRUE,
    Call,
    Const,
    Expr,
    Gate,
    Index,
    accesses,
    cast,
    constant,
    operands_of,
)
from rarefy.compiler.algebra.operators import ADD, AND, MULTIPLY, OPERATORS
from rarefy.compiler.algebra.reductions import fold, pattern_within, reduction
from rarefy.compiler.algebra.support import equals, fill

_MOST_TERMS = 8
_LEAST_LEFT = 1e-3  # of the background's magnitude; a correction then costs three digits at most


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


def corrected_sum(indices: tuple[Index, ...], body: Expr) -> tuple[Expr, Expr] | None:
    """The sum as that of the background plus corrections, and a test that little has cancelled."""
    if body.dtype.kind not in "fiu":
        return None
    if fill(body) is not None and not (equals(fill(body), 0) and is_full(fold(ADD, indices, body))):
        return None
    patterns = (pattern_within((index,), body) for index in sorted(body.free.difference(indices)))
    usable = (p for p in patterns if p and p[1].free.issuperset(indices))
    if (pattern := next(usable, None)) is None:
        return None
    there, wide = pattern[0], FLOAT64 if body.dtype.kind == "f" else body.dtype
    term, background = cast(body, wide), cast(pattern[1], wide)

    def apply(name: str, *args: Expr) -> Expr:
        return call(BOOL if name in ("less_equal", "isfinite") else wide, OPERATORS[name], *args)

    def on_entries(first: Expr, second: Expr) -> Expr:
        difference = Gate(wide, there, apply("subtract", first, second), constant(wide, 0))
        return fold(ADD, indices, difference)

    total = apply("add", reduction(ADD, indices, background), on_entries(term, background))
    if wide.kind != "f":  # integers wrap, so nothing is lost
        return total, TRUE
    size = reduction(ADD, indices, apply("absolute", background))
    lost = on_entries(apply("absolute", background), apply("absolute", term))
    accurate = apply("less_equal", lost, apply("multiply", size, constant(wide, 1 - _LEAST_LEFT)))
    return cast(total, body.dtype), call(BOOL, AND, apply("isfinite", size), accurate)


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
