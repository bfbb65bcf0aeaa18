"""Reductions in which gaps count, written in terms of folds over entries alone."""

from __future__ import annotations

from functools import reduce

from rarefy.algebra.evaluate import call
from rarefy.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Call,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    cast,
    constant,
    extent,
    is_empty,
)
from rarefy.algebra.operators import ADD, AND, EVERYWHERE, MULTIPLY, OPERATORS, OR, WHERE, Operator
from rarefy.algebra.support import (
    equals,
    fill,
    has_gaps,
    identity,
    interpret,
    is_uniform,
    leaves,
    support,
)
from rarefy.dtypes import BOOL, FLOAT64, INT64, DType


def reduction(op: Operator, indices: tuple[Index, ...], body: Expr) -> Expr:
    """`op` over every point, as NumPy would reduce the dense array."""
    gap, dtype = fill(body), body.dtype
    neutral = identity(op, dtype)
    if not indices:
        return body
    if is_empty(indices):
        return fold(op, indices, body)
    if is_uniform(body):
        return _repeat(op, body, indices)
    stored = fold(op, indices, body)
    if gap is None or equals(gap, neutral.value):
        return stored
    count = fold(ADD, indices, cast(presence(body), INT64))
    # Sides can multiply to more than 64 bits hold, which a count never does.
    some = call(BOOL, OPERATORS["less"], cast(count, FLOAT64), _points(indices, FLOAT64))
    if equals(gap, op.annihilator(dtype)):
        total = call(dtype, WHERE, some, gap, stored)
    else:
        wide = FLOAT64 if dtype.kind in "fc" else INT64
        gaps = call(wide, OPERATORS["subtract"], _points(indices, wide), cast(count, wide))
        total = call(dtype, op, stored, call(dtype, WHERE, some, _times(op, gap, gaps), neutral))
    # The gate changes no value. It gives the fill in a form that is often a constant.
    return Gate(dtype, TRUE, total, _repeat(op, gap, indices)) if has_gaps(total) else total


def fold(op: Operator, indices: tuple[Index, ...], body: Expr) -> Expr:
    """A `Fold`, without loops over indices that the body does not use."""
    used = tuple(index for index in indices if index in body.free or is_empty(indices))
    neutral = identity(op, body.dtype)
    if used:
        folded: Expr = Fold(body.dtype, op, used, body)
    elif has_gaps(body) and not equals(fill(body), neutral.value):
        folded = Gate(body.dtype, TRUE, body, neutral)
    else:
        folded = body
    return _repeat(op, folded, tuple(index for index in indices if index not in used))


def presence(expr: Expr) -> Expr:
    """True where `expr` is present. Where the patterns decide that, it reads no values."""
    if not has_gaps(expr):
        return FALSE if is_uniform(expr) else TRUE
    formula = support(expr)
    if not all(isinstance(leaf, Access) and leaf.free <= expr.free for leaf in leaves(formula)):
        return Present(BOOL, expr)
    return interpret(
        formula,
        lambda leaf: Present(BOOL, leaf),
        lambda parts: reduce(lambda a, b: call(BOOL, AND, a, b), parts) if parts else TRUE,
        lambda parts: reduce(lambda a, b: call(BOOL, OR, a, b), parts) if parts else FALSE,
    )


def everywhere(expr: Expr) -> Expr:
    return expr if fill(expr) is None else Call(expr.dtype, EVERYWHERE, (expr,))


def _points(indices: tuple[Index, ...], dtype: DType) -> Expr:
    sides = (cast(extent(index.extent), dtype) for index in indices)
    return reduce(lambda a, b: call(dtype, MULTIPLY, a, b), sides)


def _repeat(op: Operator, value: Expr, indices: tuple[Index, ...]) -> Expr:
    if not indices or equals(value, op.identity(value.dtype)):
        return value
    return _times(op, value, _points(indices, FLOAT64 if value.dtype.kind in "fc" else INT64))


def _times(op: Operator, value: Expr, count: Expr) -> Expr:
    """`op` over `count` copies of `value`, where `count` is at least 1."""
    dtype = value.dtype
    if op.idempotent:
        return value
    if not op.repeated:  # an exclusive or
        odd = call(INT64, OPERATORS["bitwise_and"], count, constant(INT64, 1))
        return call(dtype, WHERE, cast(odd, BOOL), value, identity(op, dtype))
    # A narrow type could not hold the count.
    wide = dtype if dtype.kind == "c" else count.dtype
    return cast(call(wide, OPERATORS[op.repeated], cast(value, wide), cast(count, wide)), dtype)


def pruned(body: Expr, gap: Expr) -> Expr:
    """`body` without the entries that equal its fill value, nan included."""
    unequal = OPERATORS["not_equal"]
    differs = call(BOOL, unequal, body, gap)
    if (never := call(BOOL, unequal, gap, gap)) != FALSE and body.dtype.kind in "fcV":
        both_nan = call(BOOL, AND, call(BOOL, unequal, body, body), never)
        differs = call(BOOL, unequal, differs, both_nan)
    return Gate(body.dtype, differs, body, gap)
