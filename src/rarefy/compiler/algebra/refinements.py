"""Rewrites of a call that give it more gaps than the operator table alone would find."""

from __future__ import annotations

from collections.abc import Iterator

from rarefy.base import dtypes
from rarefy.base.dtypes import BOOL, INT64
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Call,
    Const,
    Coordinate,
    Expr,
    Gate,
    Index,
    Present,
    accesses,
    constant,
    loops_of,
    rewrite,
    walk,
)
from rarefy.compiler.algebra.guards import negated, require
from rarefy.compiler.algebra.indexing import zero_at
from rarefy.compiler.algebra.operators import ABSORBING_ADD, CAST, OPERATORS, WHERE
from rarefy.compiler.algebra.problem import DIAGONAL, Guess
from rarefy.compiler.algebra.promotion import Typed, literal
from rarefy.compiler.algebra.quotients import quotient
from rarefy.compiler.algebra.reductions import presence
from rarefy.compiler.algebra.scalar_fills import with_known_fills
from rarefy.compiler.algebra.support import equals, fill, has_gaps

_UNEQUAL = OPERATORS["not_equal"]


def refined(expr: Expr, context: Context) -> Expr:
    if not isinstance(expr, Call):
        return expr
    expr = with_known_fills(_off_diagonal(expr, context), context)
    if expr.op is WHERE:
        return _structural_where(expr)
    if expr.op.name == "equal":
        return _diagonal(expr, context)
    if expr.op.name in ("add", "subtract") and dtypes.kind(expr.dtype) == "f":
        return expr if Guess.TAME in context.refuted else _absorbed(expr, context)
    return quotient(expr, context) if expr.op.left_only else expr


def _absorbed(total: Call, context: Context) -> Expr:
    left, right = total.args
    if total.op.name == "subtract":
        right = call(right.dtype, OPERATORS["negative"], right)
    for infinity, op in ABSORBING_ADD.items():
        others = [
            b
            for a, b in ((left, right), (right, left))
            if has_gaps(a) and equals(fill(a), infinity)
        ]
        test, opposite = "greater" if infinity > 0 else "less", literal(-infinity)
        tame = [
            context.promoter.apply(test, Typed(term), opposite).expr
            for other in others
            for term in _terms(other)
        ]
        if others and not any(equals(fill(condition), False) for condition in tame):
            for condition in tame:
                require(condition, Guess.TAME, context)
            return Call(total.dtype, op, (left, right))
    return total


def _terms(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Call) and expr.op.name == "add":
        for arg in expr.args:
            yield from _terms(arg)
    else:
        yield expr


def _diagonal(test: Call, context: Context) -> Expr:
    """`i == j` as `one[i - j]`, where `one` has a single element. Loops can seek to that."""
    difference = _difference(test)
    return test if difference is None else zero_at(difference, DIAGONAL, context)


def _off_diagonal(expr: Call, context: Context) -> Call:
    """`i != j` as `not (i == j)`, where that makes a choice or a sum with it sparse."""
    if fill(expr) is not None:
        return expr

    def change(node: Expr) -> Expr:
        if isinstance(node, Call) and node.op is CAST and node.dtype == BOOL:  # `where(i - j, ...)`
            test = Call(BOOL, _UNEQUAL, (node.args[0], constant(INT64, 0)))
        elif isinstance(node, Call) and node.op is _UNEQUAL:
            test = node
        else:
            return node
        return negated(_diagonal(test, context)) if _difference(test) else node

    def on_indices(arg: Expr) -> Expr:
        return rewrite(arg, change) if fill(arg) is None and not accesses(arg) else arg

    other = Call(expr.dtype, expr.op, tuple(map(on_indices, expr.args)))
    wanted = expr.op is WHERE or any(map(has_gaps, expr.args)) or equals(fill(other), 0)
    return other if wanted and fill(other) is not None else expr


def _difference(test: Call) -> Affine[Index] | None:
    """The one side less the other, if that is affine and ties two loops together."""
    left, right = map(_affine, test.args)
    if left is None or right is None or len(loops_of(difference := left + right * -1)) < 2:
        return None
    return difference


def _affine(expr: Expr) -> Affine[Index] | None:
    if isinstance(expr, Coordinate):
        return expr.subscript
    if expr.dtype != INT64:
        return None
    if isinstance(expr, Const):
        return Affine((), int(expr.value)) if abs(int(expr.value)) < 2**60 else None
    if not isinstance(expr, Call) or expr.op.name not in ("add", "subtract"):
        return None
    a, b = map(_affine, expr.args)
    return None if a is None or b is None else a + b * (1 if expr.op.name == "add" else -1)


def _structural_where(choice: Call) -> Expr:
    """A condition on indices and patterns alone, as in a triangle, also decides the pattern."""
    condition, chosen, otherwise = choice.args
    nodes = walk(condition, lambda node: isinstance(node, Present))
    gap = fill(choice)
    if gap is None or not has_gaps(choice) or any(isinstance(node, Access) for node in nodes):
        return choice
    if not isinstance(gap, Const) or not all(
        equals(fill(b), gap.value) for b in (chosen, otherwise)
    ):
        return choice
    there = call(BOOL, WHERE, condition, presence(chosen), presence(otherwise))
    return Gate(choice.dtype, there, choice, gap)
