"""The format of a result for which none was asked. It never depends on the data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from rarefy.compiler.algebra.expr import Access, Expr, Fold, Index, accesses, outer_folds
from rarefy.compiler.algebra.problem import LINK, is_pattern
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    Formula,
    all_of,
    any_of,
    has_gaps,
    interpret,
    leaves,
    support,
)
from rarefy.formats.kinds import COMPRESSED, DENSE, INDEXED
from rarefy.formats.levels import Level, family, stacked


def default_levels(body: Expr, indices: Sequence[Index]) -> tuple[Level, ...]:
    carriers = sparse_accesses(body)
    if not has_gaps(body) or is_spread(body) or not _carried(carriers, indices):
        return family("dense", range(len(indices)))
    for access in carriers:
        held = [axis.subscript.bare for axis in access.axes]
        if set(held) == set(indices) and all(
            held[n] is not None and held.count(held[n]) == 1 + bool(axis.level.block)
            for n, axis in enumerate(access.axes)
        ):
            # Any other pattern might not fit a structured level, and no tensor has an indexed one.
            same = support(body) == access and access.axes[-1].level.kind != INDEXED
            return stacked(
                [
                    axis.level._replace(
                        dim=indices.index(index),
                        kind=axis.level.kind if same else axis.level.kind.assembled,
                    )
                    for axis, index in zip(access.axes, held, strict=True)
                ]
            )
    dims = list(range(len(indices)))
    if len(dims) == 2 and all([a.level.dim for a in c.axes] == [1, 0] for c in carriers):
        dims.reverse()
    return sparse_levels(carriers, [indices[dim] for dim in dims], dims)


def is_full(expr: Expr) -> bool:
    """True if the expression's gaps all come from reductions whose results are dense."""
    folds = set(outer_folds(expr))
    shaping = leaves(support(expr, folds))
    return all(isinstance(leaf, Fold) for leaf in shaping) and is_spread(expr)


def is_spread(expr: Expr) -> bool:
    """True if the expression has entries nearly everywhere, whatever its operands' patterns."""
    return _thinned(expr) == EVERYWHERE


def sparse_accesses(expr: Expr) -> list[Access]:
    """The sparse accesses that shape the expression's pattern."""
    shaping = set(leaves(support(expr)))
    found = [access for access in accesses(expr) if access.sparse_depth and access in shaping]
    for link in (a for a in accesses(expr) if a.tensor == LINK and a in shaping):
        if _carried(found, link.free):  # then it is as if a sparse level had that subscript
            found.append(replace(link, axes=(link.axes[0]._replace(level=Level(COMPRESSED, 0)),)))
    return found


def sparse_levels(
    carriers: list[Access], indices: list[Index], dims: list[int]
) -> tuple[Level, ...]:
    """Compressed levels, but dense where an operand already pays for that."""
    carried = _carried(carriers, indices)
    depth = max((n + 1 for n, index in enumerate(indices) if index in carried), default=0)
    kinds = [COMPRESSED] * depth + [DENSE] * (len(indices) - depth)
    for n in range(depth - 1):
        if any(
            n < c.sparse_depth
            and all(
                a.level.kind.full and not a.checked and indices[m] in c.loops[m]
                for m, a in enumerate(c.axes[: n + 1])
            )
            for c in carriers
        ):
            kinds[n] = DENSE
    return tuple(map(Level, kinds, dims))


def _carried(carriers: list[Access], indices: Sequence[Index] | frozenset[Index]) -> set[Index]:
    """The indices on which a sparse pattern depends."""
    return {
        i for c in carriers for loops in c.loops[: c.sparse_depth] for i in loops if i in indices
    }


def _thinned(expr: Expr) -> Formula:
    """The support, where a fold that leaves few gaps and a padded dense operand have none."""
    folds = set(outer_folds(expr))

    def leaf(node: Expr) -> Formula:
        if isinstance(node, Fold):
            return EVERYWHERE if _fills_in(node) else node
        return node if is_pattern(node) else EVERYWHERE

    return interpret(support(expr, folds), leaf, all_of, any_of)


@lru_cache(maxsize=4096)
def _fills_in(fold: Fold) -> bool:
    """True if the fold collapses patterns onto one index, as a matrix times a dense vector does."""
    if is_spread(fold.body):
        return True
    carriers = sparse_accesses(fold)
    carried = _carried(carriers, fold.free)
    levels = [loops for c in carriers for loops in c.loops[: c.sparse_depth]]
    collapses = any(loops and loops.isdisjoint(fold.free) for loops in levels)
    windowed = any(len(loops) > 1 and not loops.isdisjoint(carried) for loops in levels)
    filtered = any(c.sparse_depth == 1 and len(c.axes) == 1 for c in carriers)
    return len(carried) <= 1 and collapses and not windowed and not filtered
