"""Takes a large expression apart by counting alone, before any loop order is priced.

The search weighs every temporary against the whole, which takes exponential time. So it is given
only expressions of a few reductions and a few factors. A long product is contracted greedily, as
`opt_einsum` does it: next comes whichever sum shrinks what is stored the most.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from rarefy.compiler.algebra.expr import Access, Assignment, Expr, Fold, accesses, outer_folds, walk
from rarefy.compiler.algebra.support import leaves, required, support
from rarefy.compiler.rewrite.products import eliminations, factors
from rarefy.compiler.schedule.estimates import Estimates

_FACTORS, _INDICES, _FOLDS, _DEPTH = 3, 8, 6, 3  # that the search is left to weigh


def next_part(body: Expr, estimates: Estimates, factoring: bool) -> tuple[Expr, Expr, str] | None:
    """A part to compute first, the whole that holds it, and the reason."""
    folds = [node for node in walk(body) if isinstance(node, Fold) and node is not body]
    if len(folds) > _FOLDS or _depth(body) > _DEPTH:
        for fold in reversed(folds):
            if _is_compact(fold, estimates) or (fold in outer_folds(body) and _unmasked(body)):
                return fold, body, "the expression is too large to weigh whole"
    if factoring and isinstance(body, Fold) and len(factors(body)) > _FACTORS:
        options = list(eliminations(body))
        if options:
            part, whole = min(options, key=lambda option: _growth(option[0], estimates))
            points = _points(part.body, estimates)
            pays = (
                points + _rest(part, whole, points, estimates) < _points(body.body, estimates) / 2
            )
            if pays or len(body.body.free) > _INDICES:
                return part, whole, "a long product is contracted a few factors at a time"
    return None


def has_long_product(assignments: Iterable[Assignment]) -> bool:
    """The order of such a contraction rests on the true sizes, so nominal ones are no guide."""
    folds = (node for _, body in assignments for node in walk(body) if isinstance(node, Fold))
    return any(len(f.body.free) > _INDICES and len(factors(f)) > _FACTORS for f in folds)


def _depth(expr: Expr) -> int:
    inner = outer_folds(expr.body if isinstance(expr, Fold) else expr)
    return isinstance(expr, Fold) + max(map(_depth, inner), default=0)


def _is_compact(fold: Fold, estimates: Estimates) -> bool:
    """True if storing it costs no more than reading one of its operands."""
    size = estimates.volume(index.extent for index in fold.free)
    return any(size <= estimates.entries(a) for a in accesses(fold) if a.free > fold.free)


def _unmasked(body: Expr) -> bool:
    """True if no factor could spare a part any of its points."""
    formula = support(body, set(outer_folds(body)))
    return len(leaves(formula)) == 1 or not required(formula)


def _points(term: Expr, estimates: Estimates) -> float:
    """At which the term is present, if its operands' patterns are independent."""
    logarithm = sum(math.log(estimates.extent(index)) for index in term.free)
    for access in required(support(term, set(outer_folds(term)))):
        if isinstance(access, Access) and access.sparse_depth:
            sides = (axis.size for axis in access.axes[: access.sparse_depth])
            logarithm += math.log(min(estimates.blocks(access) / estimates.volume(sides), 1))
    # An unlikely match must not make the work behind it look free.
    return max(math.exp(min(round(logarithm, 6), 500)), *map(estimates.entries, accesses(term)), 1)


def _growth(part: Fold, estimates: Estimates) -> tuple[float, float]:
    """Its entries less those of its factors, and to break a tie, the work."""
    points = _points(part.body, estimates)
    entries = min(points, estimates.volume(index.extent for index in part.free))
    return entries - sum(map(estimates.entries, accesses(part))), points


def _rest(part: Fold, whole: Expr, points: float, estimates: Estimates) -> float:
    """The points of what is left, once the part has been stored."""
    density = min(points / estimates.volume(index.extent for index in part.free), 1)
    return _points(whole.body if isinstance(whole, Fold) else whole, estimates) * density
