"""Fill values that rest on scalar operands, as that of `A[i,j] > t` does.

The operator table skips gaps only by a constant fill, so `(A[i,j] > t) * x[j]` would have none.
Here the operands are asked, and the plan holds for the calls that give the same answers.
"""

from __future__ import annotations

from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import FALSE, TRUE, Call, Const, Expr, Gate, constant
from rarefy.compiler.algebra.operators import AND, OPERATORS, OR, WHERE
from rarefy.compiler.algebra.support import fill, has_gaps, is_uniform


def with_known_fills(expr: Call, context: Context) -> Call:
    """The same call, in which a fill value that would let it skip gaps is known to do so."""
    gaps = [fill(arg) for arg in expr.args]
    if all(gap is None or isinstance(gap, Const) for gap in gaps) or not _spreads(expr):
        return expr
    args = list(expr.args)
    if expr.op is WHERE:
        args[0] = _known(_known(args[0], FALSE, context), TRUE, context)
        for own, other in ((1, 2), (2, 1)):
            if has_gaps(args[other]) and (gap := fill(args[other])) is not None:
                args[own] = _known(args[own], gap, context, uniform=True)
    else:
        for n, arg in enumerate(args[:1] if expr.op.left_only else args):
            if (absorbed := expr.op.annihilator(arg.dtype)) is not None:
                args[n] = _known(arg, constant(arg.dtype, absorbed), context)
    return Call(expr.dtype, expr.op, tuple(args))


def _spreads(expr: Call) -> bool:
    """True if the call would have entries at far more points than its sparse arguments have."""
    varying = [arg for arg in expr.args if not is_uniform(arg)]
    return any(map(has_gaps, varying)) and any(
        not has_gaps(arg) or arg.free != expr.free for arg in varying
    )


def _known(expr: Expr, wanted: Expr, context: Context, uniform: bool = False) -> Expr:
    """`expr` with `wanted` as its fill value, if that is what its own comes to."""
    gap = fill(expr)
    if gap is None or isinstance(gap, Const) or gap == wanted or (is_uniform(expr) and not uniform):
        return expr
    unequal = OPERATORS["not_equal"]
    both_nan = call(BOOL, AND, call(BOOL, unequal, gap, gap), call(BOOL, unequal, wanted, wanted))
    if not context.holds(call(BOOL, OR, call(BOOL, OPERATORS["equal"], gap, wanted), both_nan)):
        return expr
    return wanted if is_uniform(expr) else Gate(expr.dtype, TRUE, expr, wanted)
