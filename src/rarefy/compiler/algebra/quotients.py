"""Division by something sparse that is repeated along an index, as in `A[i,j] / d[i]`.

A gap over a gap is nan, and a gap over an entry is 0. By the operator table alone the fill value
is nan, so each entry of `d` makes a whole row of stored zeros. If `d` has few gaps, it is far
cheaper to take 0 as the fill value and to store the rows of nan.
"""

from __future__ import annotations

from functools import reduce

from rarefy.base.dtypes import BOOL, FLOAT64, INT64
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.default_format import is_full, sparse_accesses
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Call,
    Expr,
    Fold,
    Gate,
    cast,
    constant,
    outer_folds,
)
from rarefy.compiler.algebra.guards import negated, require
from rarefy.compiler.algebra.operators import ADD, AND, MULTIPLY, OPERATORS, OR, WHERE
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.algebra.reductions import everywhere, fold, points, presence
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    NOWHERE,
    all_of,
    any_of,
    equals,
    fill,
    has_gaps,
    interpret,
    leaves,
    support,
)


def quotient(division: Call, context: Context) -> Expr:
    top, divisor = division.args
    if not has_gaps(divisor):
        return division
    plain = division.with_children((top, everywhere(divisor)))
    if is_full(divisor):  # row sums are a dense vector, so dividing by them keeps the pattern
        return plain
    nan = fill(division)
    if nan is None or equals(nan, 0) or not (has_gaps(plain) and equals(fill(divisor), 0)):
        return division
    repeated = _repeated_parts(division)
    if not repeated or Guess.MOSTLY_FILLED in context.refuted:
        return division
    for part in repeated:
        _require_share(part, 0.5, Guess.MOSTLY_FILLED, context)
    if Guess.FILLED not in context.refuted:
        for part in repeated:
            _require_share(part, 1, Guess.FILLED, context)
        return plain
    # Loops can walk a list of the gaps, but could only test for them at every point.
    lists = [
        context.temporary(Gate(BOOL, negated(presence(p)), TRUE, FALSE), "csf") for p in repeated
    ]
    listed = reduce(lambda a, b: call(BOOL, OR, a, b), map(presence, lists))
    neither = negated(call(BOOL, OR, presence(top), presence(divisor)))
    return call(division.dtype, WHERE, call(BOOL, AND, listed, neither), nan, plain)


def _repeated_parts(division: Call) -> list[Expr]:
    """Parts of the divisor that lack an index, and that leave it no gap if they have none."""
    kinds = (axis.level.kind for access in sparse_accesses(division) for axis in access.axes)
    if any(kind != kind.assembled for kind in kinds):
        return []  # the result would take a format that holds only this very pattern
    divisor = division.args[1]
    there = support(divisor, set(outer_folds(divisor)))
    parts: list[Expr] = [
        leaf
        for leaf in leaves(there)
        if isinstance(leaf, Access | Fold) and frozenset() < leaf.free < division.free
    ]
    given = interpret(there, lambda leaf: EVERYWHERE if leaf in parts else NOWHERE, all_of, any_of)
    return parts if given == EVERYWHERE else []


def _require_share(part: Expr, share: float, guess: Guess, context: Context) -> None:
    indices = tuple(sorted(part.free))
    count = context.scalar(fold(ADD, indices, cast(presence(part), INT64)))
    wanted = call(FLOAT64, MULTIPLY, points(indices, FLOAT64), constant(FLOAT64, share))
    require(call(BOOL, OPERATORS["less_equal"], wanted, cast(count, FLOAT64)), guess, context)
