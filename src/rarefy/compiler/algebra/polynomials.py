"""Multiplies an expression out, so that the planner can factor each term in its own way.

With `P[i,j] = sum(X[i,l] * U[j,l], l)`, the sum of `P[i,j] * U[j,k]` over `j` visits every `i`
and `j`. Written as one sum over `j` and `l`, it is `X @ (U.T @ U)`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Call,
    Expr,
    Fold,
    Index,
    accesses,
    cast,
    constant,
    is_narrow,
    operands_of,
    outer_folds,
    substitute,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, CAST, MULTIPLY, OPERATORS
from rarefy.compiler.algebra.support import has_gaps

MOST_TERMS = 10
_SHORT = 24  # nodes


class Term(NamedTuple):
    """A product, summed over indices of its own."""

    indices: tuple[Index, ...]
    product: Expr


def is_low_rank(expr: Expr, context: Context) -> bool:
    """True for a sum that has far more points than any dense operand of it, as `X @ U.T` has."""
    if not isinstance(expr, Fold) or expr.op is not ADD or is_narrow(expr):
        return False
    dense = [access for access in accesses(expr) if not access.sparse_depth]
    larger = (context.exceeds(expr.free, context.target.much_larger, a.free) for a in dense)
    return bool(dense) and all(larger)


def holds_low_rank(expr: Expr, context: Context) -> bool:
    return any(is_low_rank(node, context) for node in walk(expr))


def is_huge(expr: Expr, context: Context) -> bool:
    """True for a dense value that each reader should compute afresh, such as `A - X @ U.T`."""
    stored = any(not a.sparse_depth and a.free >= expr.free for a in accesses(expr))
    return (
        not (has_gaps(expr) or stored)
        and len(tuple(walk(expr))) < _SHORT
        and any(is_low_rank(fold, context) and fold.free == expr.free for fold in outer_folds(expr))
        and context.exceeds(expr.free, context.target.split_from)
    )


class Expansion(NamedTuple):
    """`leaf` gives the terms of what is not to be multiplied out, and None for the rest."""

    dtype: DType
    leaf: Callable[[Expr], list[Expr] | None]
    squares: bool  # whose terms can cancel, where the square itself would be accurate
    context: Context

    def terms(self, expr: Expr) -> list[Term]:
        """They add up to `expr`. More than `MOST_TERMS` means too many, and some are left out."""
        if (parts := self.leaf(expr)) is not None:
            return [Term((), cast(part, self.dtype)) for part in parts]
        return (self._opened(expr) or [Term((), cast(expr, self.dtype))])[: MOST_TERMS + 1]

    def _opened(self, expr: Expr) -> list[Term] | None:
        if isinstance(expr, Fold) and expr.op is ADD:
            own = tuple(self.context.index(index.label, index.extent) for index in expr.indices)
            body = substitute(expr.body, dict(zip(expr.indices, map(Affine.of, own), strict=True)))
            return [Term(own + indices, product) for indices, product in self.terms(body)]
        if not isinstance(expr, Call):
            return None
        first, last = expr.args[0], expr.args[-1]
        match expr.op.name:
            case "add" if expr.op is ADD:
                return self.terms(first) + self.terms(last)
            case "subtract":
                return self.terms(first) + self._scaled(self.terms(last), -1)
            case "negative":
                return self._scaled(self.terms(first), -1)
            case "multiply":
                right = self.terms(last)
                return [self._times(a, b) for a in self.terms(first) for b in right]
            case "square" if self.squares:
                if isinstance(first, Call) and first.op.name == "absolute":  # as in a norm
                    first = first.args[0] if first.args[0].dtype == first.dtype else first
                left, right = self.terms(first), self.terms(first)
                return [
                    term
                    for n, a in enumerate(left)
                    for term in (
                        self._times(a, right[n]),
                        *self._scaled([self._times(a, b) for b in right[:n]], 2),
                    )
                ]
            case "divide" if not has_gaps(last):
                factors = (cast(factor, self.dtype) for factor in operands_of(last, MULTIPLY))
                inverses = (call(self.dtype, OPERATORS["reciprocal"], f) for f in factors)
                inverse = reduce(self._times, (Term((), each) for each in inverses))
                return [self._times(term, inverse) for term in self.terms(first)]
        widens = dtypes.kind(first.dtype) == "f" and first.dtype.itemsize < expr.dtype.itemsize
        return self.terms(first) if expr.op is CAST and widens and expr.dtype.kind == "f" else None

    def _times(self, a: Term, b: Term) -> Term:
        return Term(a.indices + b.indices, call(self.dtype, MULTIPLY, a.product, b.product))

    def _scaled(self, terms: list[Term], factor: int) -> list[Term]:
        return [self._times(Term((), constant(self.dtype, factor)), term) for term in terms]
