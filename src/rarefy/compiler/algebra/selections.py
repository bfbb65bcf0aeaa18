"""Comparisons that pick one value of an index, as in `sum((label[i] == g) * X[i,j], i)`.

Such a comparison is true for one `g` at most, so it is a one-hot tensor, which loops can walk.
That gives gaps where there were zeros, and a gap is a strong zero. So a guard checks that what
the zeros met is finite. This runs once the result's format is chosen, which it does not change.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rarefy.base.dtypes import BOOL, INT64
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Call,
    Const,
    Expr,
    Fold,
    Index,
    accesses,
    cast,
    constant,
    extent,
    is_narrow,
    outer_folds,
    walk,
)
from rarefy.compiler.algebra.guards import negated, require
from rarefy.compiler.algebra.indexing import as_subscript, lands_on
from rarefy.compiler.algebra.operators import AND, CAST, MULTIPLY, OPERATORS, WHERE
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.algebra.reductions import everywhere
from rarefy.compiler.algebra.support import equals, fill, has_gaps, identity, required, support

_UNSIGNED = np.dtype("uint64")
_KEEP_FINITE = ("add", "subtract", "multiply", "square", "negative", "absolute", "cast")


def with_selections(body: Expr, gap: Expr, sparse: bool, context: Context) -> Expr:
    """`gap` is the fill value of the result, which is `sparse` or not."""
    if Guess.FINITE in context.refuted or not any(map(_selected, walk(body))):
        return body
    least = context.target.guarded_from if sparse else context.target.split_from
    selector = _Selector(context, least)
    new = selector.scope(body, gap) if sparse or outer_folds(body) else body
    for condition in selector.conditions:
        require(condition, Guess.FINITE, context)
    return new


class _Selector:
    def __init__(self, context: Context, least: int) -> None:
        self.context, self.least = context, least
        self.conditions: list[Expr] = []  # under which the new gaps change no value

    def scope(self, body: Expr, neutral: Expr) -> Expr:
        """A result or a fold's terms, which may lose the points at which they are `neutral`."""
        before = len(self.conditions)
        new = self._narrowed(body, body, top=True)
        gap = fill(new)
        if gap == neutral or (isinstance(neutral, Const) and equals(gap, neutral.value)):
            return new
        del self.conditions[before:]
        return self._narrowed(body, None)

    def _narrowed(self, node: Expr, scope: Expr | None, top: bool = False) -> Expr:
        """With no `scope`, the node keeps the gaps that it has."""
        if not any(map(_selected, walk(node))):
            return node
        if isinstance(node, Fold) and (scope is not None or not has_gaps(node)):
            new = node.with_children((self.scope(node.body, identity(node.op, node.dtype)),))
            return new if top or has_gaps(node) else everywhere(new)
        if not isinstance(node, Call):
            return node
        if (chosen := _selected(node)) and scope is not None and self._pays(node, chosen[0], scope):
            there = lands_on(chosen[0], _place(*chosen), self.context)
            picked = call(BOOL, AND, there, replace(node, op=OPERATORS["equal"]))
            return picked if node.op.name == "equal" else negated(picked)
        inexact = node.dtype.kind not in "biu" and (node.op is MULTIPLY or node.op.left_only)
        args = list(node.args)
        for n, arg in enumerate(node.args):
            needs = list(_harmless(node, args[1 - n])) if inexact else []
            allowed = all(map(is_narrow, needs)) and not (node.op.left_only and n)
            args[n] = self._narrowed(arg, scope if allowed else None)
            if has_gaps(args[n]) and support(args[n]) != support(arg):
                self.conditions += needs
        return node.with_children(tuple(args))

    def _pays(self, test: Expr, index: Index, scope: Expr) -> bool:
        masks = (leaf for leaf in required(support(scope)) if isinstance(leaf, Access))
        if any(mask.sparse_depth and mask.free >= test.free for mask in masks):
            return False
        # The places are listed in a dense array, which must be no larger than an operand.
        others, context = test.free - {index}, self.context
        listed = any(not a.sparse_depth and a.free >= others for a in accesses(test))
        return (
            context.exceeds([index], context.target.much_larger)
            and context.exceeds(scope.free, self.least)
            and (listed or not context.exceeds(others, context.target.split_from))
        )


def _selected(node: Expr) -> tuple[Index, Expr] | None:
    """For `value == index`, the index and the only value of it for which that can hold."""
    if not isinstance(node, Call) or node.op.name not in ("equal", "not_equal"):
        return None
    for side, value in (node.args, node.args[::-1]):
        plain = side.args[0] if isinstance(side, Call) and side.op is CAST else side
        exact = side.dtype.itemsize == 8 and side.dtype.kind in "iuf"
        if exact and plain.dtype == INT64 and len((place := as_subscript(plain)).terms) == 1:
            ((index, step),), shift = place.terms, place.constant
            if step == 1 and index.size and value.free and index not in value.free:
                subtract = OPERATORS["subtract"]
                return index, call(INT64, subtract, cast(value, INT64), constant(INT64, shift))
    return None


def _place(index: Index, value: Expr) -> Expr:
    """The value, or 0 if it is out of range. The comparison itself then rules that place out."""
    bounds = cast(value, _UNSIGNED), cast(extent(index.extent), _UNSIGNED)
    return call(INT64, WHERE, call(BOOL, OPERATORS["less"], *bounds), value, constant(INT64, 0))


def _harmless(node: Call, other: Expr) -> Iterator[Expr]:
    """Conditions under which 0 times `other`, or 0 over it, is 0."""
    if node.op.left_only:
        quotient = node.with_children((constant(node.dtype, 0), other))
        yield call(BOOL, OPERATORS["isfinite"], quotient)
    elif isinstance(other, Call) and other.op.name in _KEEP_FINITE and not is_narrow(other):
        for arg in other.args:
            yield from _harmless(node, arg)
    elif _may_be_infinite(other):
        yield call(BOOL, OPERATORS["isfinite"], other)


def _may_be_infinite(expr: Expr) -> bool:
    source = expr.args[0] if isinstance(expr, Call) and expr.op is CAST else expr
    return source.dtype.kind not in "biu"
