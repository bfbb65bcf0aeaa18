"""Moves factors into and out of the folds that they distribute over."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from rarefy.compiler.algebra.expr import (
    Call,
    Expr,
    Fold,
    Index,
    is_empty,
    operands_of,
    outer_folds,
    rewrite,
)
from rarefy.compiler.algebra.operators import Operator
from rarefy.compiler.algebra.support import equals, fill, has_gaps, is_uniform


def _distributes(times: Operator, fold: Fold) -> bool:
    """A semiring whose gaps are its zero. Otherwise moving a factor would move the gaps too."""
    zero = times.annihilator(fold.dtype)
    return (
        times.distributes_over == fold.op.name
        and (fill(fold.body) is None or equals(fill(fold.body), zero))
        and not is_empty(fold.indices)
        and not is_uniform(fold.body)
    )


def _product(factors: list[Expr], times: Operator) -> Expr:
    return reduce(lambda a, b: Call(a.dtype, times, (a, b)), factors)


def _semiring(fold: Fold) -> Operator | None:
    body = fold.body
    return body.op if isinstance(body, Call) and _distributes(body.op, fold) else None


def factors(fold: Fold) -> list[Expr]:
    """Those of its term that it distributes over."""
    times = _semiring(fold)
    return operands_of(fold.body, times) if times else [fold.body]


def flattened(expr: Expr) -> Expr:
    """Pull masks and other sparse factors inside folds, and merge nested folds.

    The loop order is then free, and a mask can cut the work short.
    """

    def change(node: Expr) -> Expr:
        if isinstance(node, Fold):
            inner = node.body
            if isinstance(inner, Fold) and inner.op is node.op:
                return Fold(node.dtype, node.op, node.indices + inner.indices, inner.body)
        elif isinstance(node, Call) and node.op.distributes_over:
            for inner, other in (node.args, node.args[::-1]):
                if (
                    isinstance(inner, Fold)
                    and _distributes(node.op, inner)
                    and _is_mask(other, inner, node.op)
                ):
                    body = change(Call(node.dtype, node.op, (other, inner.body)))
                    return change(Fold(node.dtype, inner.op, inner.indices, body))
        return node

    return rewrite(expr, change)


def _is_mask(factor: Expr, fold: Fold, times: Operator) -> bool:
    return (
        not isinstance(factor, Fold)
        and not is_uniform(factor)
        and equals(fill(factor), times.annihilator(factor.dtype))
        and factor.free.isdisjoint(fold.indices)
    )


def eliminations(fold: Fold) -> Iterator[tuple[Fold, Expr]]:
    """Ways to sum over some factors first. Each gives the inner fold, and the whole around it."""
    if (times := _semiring(fold)) is None:
        return
    parts, seen = operands_of(fold.body, times), set()
    for index in fold.indices:
        inside = [factor for factor in parts if index in factor.free]
        outside = [factor for factor in parts if index not in factor.free]
        own = tuple(i for i in fold.indices if not any(i in factor.free for factor in outside))
        if not inside or own in seen:
            continue
        seen.add(own)
        # A mask over the part's own indices spares it the points that would be thrown away.
        part = Fold(fold.dtype, fold.op, own, _product(inside, times))
        masks = [f for f in outside if f.free <= part.free and _is_mask(f, part, times)]
        for taken in ([], masks) if masks else ([],):
            inner = Fold(fold.dtype, fold.op, own, _product([*taken, *inside], times))
            left = [factor for factor in outside if factor not in taken]
            if any(factor.free for factor in left) and _distributes(times, inner):
                rest = tuple(i for i in fold.indices if i not in own)
                whole = _product([*left, inner], times)
                yield inner, Fold(fold.dtype, fold.op, rest, whole) if rest else whole


def weights(fold: Fold) -> Iterator[tuple[Expr, Expr]]:
    """Products of a mask and an inner fold, which the other factors use for several results."""
    if (times := _semiring(fold)) is None:
        return
    parts = operands_of(fold.body, times)
    for free in dict.fromkeys(factor.free for factor in parts if outer_folds(factor)):
        inside = [factor for factor in parts if factor.free <= free]
        outside = [factor for factor in parts if not factor.free <= free]
        if outside and len(inside) > 1 and has_gaps(part := _product(inside, times)):
            yield part, replace(fold, body=_product([part, *outside], times))


def hoisted(op: Operator, indices: tuple[Index, ...], body: Expr, keep: int = 0) -> Expr:
    """The fold over these loops, with factors moved out of all but the first `keep` of them."""
    if not indices:
        return body
    fold = Fold(body.dtype, op, indices, body)
    if (times := _semiring(fold)) is None:
        return fold
    parts = operands_of(body, times)
    for start in range(keep, len(indices)):
        outside = [factor for factor in parts if factor.free.isdisjoint(indices[start:])]
        inside = [factor for factor in parts if factor not in outside]
        if outside and inside:
            if not _distributes(times, Fold(body.dtype, op, indices, _product(inside, times))):
                break
            product = _product(
                [*outside, hoisted(op, indices[start:], _product(inside, times))], times
            )
            return Fold(body.dtype, op, indices[:start], product) if start else product
    return fold
