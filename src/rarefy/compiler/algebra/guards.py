"""Steps that check at each call what a rewrite has guessed of the data."""

from __future__ import annotations

from rarefy.base.dtypes import BOOL
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import TRUE, Expr
from rarefy.compiler.algebra.operators import OPERATORS, OR
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.algebra.reductions import fold, reduction
from rarefy.compiler.algebra.support import equals, fill, has_gaps


def negated(condition: Expr) -> Expr:
    return call(BOOL, OPERATORS["logical_not"], condition)


def require(condition: Expr, guess: Guess, context: Context) -> None:
    """Unless the condition holds at every point, the program is planned again without `guess`."""
    if condition != TRUE:
        broken = negated(condition)
        # A fold visits only entries, and the fill value may break the condition too.
        anywhere = reduction if has_gaps(broken) and not equals(fill(broken), False) else fold
        context.scalar(anywhere(OR, tuple(sorted(broken.free)), broken), guard=guess)


def require_finite(expr: Expr, guess: Guess, context: Context) -> None:
    if expr.dtype.kind not in "biu":
        require(call(BOOL, OPERATORS["isfinite"], expr), guess, context)
