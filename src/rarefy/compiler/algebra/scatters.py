"""Reductions over the points that land on one element of a result."""

from __future__ import annotations

from collections.abc import Sequence

from rarefy.base.dtypes import BOOL, INT64
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import Expr, Index, cast, constant
from rarefy.compiler.algebra.indexing import masked
from rarefy.compiler.algebra.operators import ADD, OPERATORS, WHERE, Operator
from rarefy.compiler.algebra.reductions import fold, presence, repeated
from rarefy.compiler.algebra.support import equals, fill, has_gaps, identity


def scattered(
    op: Operator, indices: tuple[Index, ...], conditions: Sequence[Expr], body: Expr
) -> Expr:
    """The body's gaps are terms too, and are counted without being visited."""
    dtype, gap, neutral = body.dtype, fill(body), identity(op, body.dtype)
    stored = fold(op, indices, masked(op, conditions, body))
    if gap is None or not has_gaps(body) or equals(gap, neutral.value):
        return stored
    entries = fold(ADD, indices, masked(ADD, conditions, cast(presence(body), INT64)))
    gaps = call(INT64, OPERATORS["subtract"], landed(indices, conditions), entries)
    of_gaps = call(dtype, WHERE, cast(gaps, BOOL), repeated(op, gap, gaps), neutral)
    return call(dtype, op, stored, of_gaps)


def landed(indices: tuple[Index, ...], conditions: Sequence[Expr]) -> Expr:
    """The number of terms."""
    return fold(ADD, indices, masked(ADD, conditions, constant(INT64, 1)))
