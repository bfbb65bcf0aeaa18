"""Reductions in which gaps count, written in terms of folds over entries alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from rarefy.base.dtypes import BOOL, FLOAT64, INT64, DType
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Call,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    Scalar,
    accesses,
    cast,
    constant,
    extent,
    is_empty,
    replaced,
    walk,
)
from rarefy.compiler.algebra.operators import (
    ADD,
    AND,
    EVERYWHERE,
    MULTIPLY,
    OPERATORS,
    OR,
    WHERE,
    Operator,
)
from rarefy.compiler.algebra.problem import is_pattern
from rarefy.compiler.algebra.support import (
    NOWHERE,
    Formula,
    all_of,
    any_of,
    equals,
    fill,
    has_gaps,
    identity,
    interpret,
    is_uniform,
    leaves,
    support,
)


def reduction(op: Operator, indices: tuple[Index, ...], body: Expr) -> Expr:
    """`op` over every point, as NumPy would reduce the dense array."""
    gap, dtype = fill(body), body.dtype
    neutral = identity(op, dtype)
    if not indices:
        return body
    if is_empty(indices):  # no loop would reach the points of a result that has no gaps
        return everywhere(neutral) if gap is None else fold(op, indices, body)
    if is_uniform(body):
        return _repeat(op, body, indices)
    if (pattern := pattern_within(indices, body)) is not None:
        there, elsewhere = pattern
        stored = fold(op, indices, Gate(dtype, there, body, neutral))
        total = _with_gaps(op, indices, stored, there, elsewhere)
    elif inner := _within_some(indices, body):
        outer = tuple(index for index in indices if index not in inner)
        return reduction(op, outer, reduction(op, inner, body))
    elif gap is None or equals(gap, neutral.value):
        return fold(op, indices, body)
    else:
        total = _with_gaps(op, indices, fold(op, indices, body), presence(body), gap)
    if gap is None:
        return everywhere(total)
    # The gate changes no value. It gives the fill in a form that is often a constant.
    return Gate(dtype, TRUE, total, _repeat(op, gap, indices)) if has_gaps(total) else total


def _within_some(indices: tuple[Index, ...], body: Expr) -> tuple[Index, ...]:
    """Some of the indices over which the body has a pattern, though it has none over all."""
    if len(indices) < 2:
        return ()
    fewer = [tuple(other for other in indices if other != index) for index in indices]
    options = dict.fromkeys([*fewer, *((index,) for index in indices)])
    return next((inner for inner in options if pattern_within(inner, body)), ())


def pattern_within(indices: tuple[Index, ...], body: Expr) -> tuple[Expr, Expr] | None:
    """Where a body has entries and what it is elsewhere, while the other indices rest.

    In `sum((A[i,j] - mean[i]) ** 2, j)`, all of a row's gaps in `A` give the same term.
    """
    resting = body.free.difference(indices)  # an inner fold's index is not among them
    return pattern_among(lambda node: node.free <= resting, body)


def pattern_among(rests: Callable[[Expr], bool], body: Expr) -> tuple[Expr, Expr] | None:
    """Where a body has entries and what it is elsewhere, if the parts that rest were numbers."""
    parts = [node for node in walk(body, rests) if rests(node) and not is_uniform(node)]
    stand_ins: dict[Expr, Expr] = {
        part: Scalar(part.dtype, f"part{n}") for n, part in enumerate(parts)
    }
    # A read stays as it is, though its subscripts may hold such a part.
    within = replaced(body, {access: access for access in accesses(body)} | stand_ins)
    patterns = leaves(support(within))
    if not has_gaps(within) or not all(is_pattern(p) and p.free <= body.free for p in patterns):
        return None
    gap = fill(within)
    assert gap is not None
    elsewhere = replaced(gap, {scalar: part for part, scalar in stand_ins.items()})
    if any(
        divides_gaps(n) and replaced(n, stand_ins) != n for n in walk(body, rests) if not rests(n)
    ):
        return None
    if fill(body) is not None:
        # The body must have an entry wherever the pattern does, whatever the resting parts hold.
        alone = interpret(support(body), lambda p: p if p in patterns else NOWHERE, all_of, any_of)
        if elsewhere == gap or alone != support(within):
            return None
    return presence(within), elsewhere


def divides_gaps(node: Expr) -> bool:
    """A gap over a gap is nan, and a stand-in for either one would make it a strong zero."""
    return isinstance(node, Call) and node.op.left_only and all(map(has_gaps, node.args))


def _with_gaps(
    op: Operator, indices: tuple[Index, ...], stored: Expr, there: Expr, gap: Expr
) -> Expr:
    dtype, neutral = stored.dtype, identity(op, stored.dtype)
    count = fold(ADD, indices, cast(there, INT64))
    # Sides can multiply to more than 64 bits hold, which a count never does.
    some = call(BOOL, OPERATORS["less"], cast(count, FLOAT64), points(indices, FLOAT64))
    if equals(gap, op.annihilator(dtype)):
        return call(dtype, WHERE, some, gap, stored)
    wide = FLOAT64 if dtype.kind in "fc" else INT64
    gaps = call(wide, OPERATORS["subtract"], points(indices, wide), cast(count, wide))
    return call(dtype, op, stored, call(dtype, WHERE, some, repeated(op, gap, gaps), neutral))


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
    return as_condition(formula)


def as_condition(formula: Formula) -> Expr:
    """True where the formula holds."""
    return interpret(
        formula,
        lambda leaf: Present(BOOL, leaf),
        lambda parts: reduce(lambda a, b: call(BOOL, AND, a, b), parts) if parts else TRUE,
        lambda parts: reduce(lambda a, b: call(BOOL, OR, a, b), parts) if parts else FALSE,
    )


def everywhere(expr: Expr) -> Expr:
    return expr if fill(expr) is None else Call(expr.dtype, EVERYWHERE, (expr,))


def points(indices: tuple[Index, ...], dtype: DType) -> Expr:
    sides = (cast(extent(index.extent), dtype) for index in indices)
    return reduce(lambda a, b: call(dtype, MULTIPLY, a, b), sides)


def _repeat(op: Operator, value: Expr, indices: tuple[Index, ...]) -> Expr:
    if not indices or equals(value, op.identity(value.dtype)):
        return value
    return repeated(op, value, points(indices, FLOAT64 if value.dtype.kind in "fc" else INT64))


def repeated(op: Operator, value: Expr, count: Expr) -> Expr:
    """`op` over `count` copies of `value`, where `count` is at least 1."""
    dtype = value.dtype
    if op.idempotent:
        return value
    if not op.repeated:  # an exclusive or
        odd = call(INT64, OPERATORS["bitwise_and"], count, constant(INT64, 1))
        return call(dtype, WHERE, cast(odd, BOOL), value, identity(op, dtype))
    # A narrow type could not hold the count.
    wide = dtype if dtype.kind == "c" else INT64 if dtype.kind in "biu" else FLOAT64
    return cast(call(wide, OPERATORS[op.repeated], cast(value, wide), cast(count, wide)), dtype)


def pruned(body: Expr, gap: Expr) -> Expr:
    """`body` without the entries that equal its fill value, nan included."""
    unequal = OPERATORS["not_equal"]
    differs = call(BOOL, unequal, body, gap)
    if (never := call(BOOL, unequal, gap, gap)) != FALSE and body.dtype.kind in "fcV":
        both_nan = call(BOOL, AND, call(BOOL, unequal, body, body), never)
        differs = call(BOOL, unequal, differs, both_nan)
    return Gate(body.dtype, differs, body, gap)
