"""A scatter into a sparse result, when its index arrays are the same at every call.

The pattern of `K[E[e,a], E[e,b]] = Ke[e,a,b]` is then made once, and so is the position in it of
each term. What is left for a call is a dense scatter: `values[at[e,a,b]] = Ke[e,a,b]`.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace

from rarefy.base.dtypes import BOOL, INT64, DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Assignment,
    Expr,
    Fold,
    Index,
    Position,
    Present,
    Size,
    cast,
    constant,
    replaced,
    substitute,
)
from rarefy.compiler.algebra.indexing import as_subscript, masked, one_hot
from rarefy.compiler.algebra.operators import OR
from rarefy.compiler.algebra.problem import buffer_name, whole_access
from rarefy.compiler.algebra.reductions import everywhere, fold
from rarefy.compiler.algebra.support import leaves, required, support
from rarefy.compiler.schedule.routes import Route
from rarefy.compiler.schedule.tree import Place
from rarefy.formats.kinds import COMPRESSED, DENSE, INDEXED, SINGLETON
from rarefy.formats.levels import family


def by_known_places(
    assignment: Assignment,
    fixed: Collection[str],
    positions: DType,
    plan: Callable[[Assignment], Route],
    fresh: Callable[[], str],
) -> Route | None:
    """None unless the `fixed` tensors alone decide where the terms land."""
    target, body = assignment
    if not fixed or not isinstance(body, Fold) or not (hot := _index_arrays(target, body, fixed)):
        return None
    arrays = {index: replace(access, axes=access.axes[:-1]) for index, access in hot.items()}
    landing = [i for i in body.indices if any(i in array.free for array in arrays.values())]
    plain = [index for axis in target.axes for index in axis.subscript.indices if index not in hot]
    conditions = [Present(BOOL, access) for access in hot.values()]
    terms = replaced(body.body, dict.fromkeys(conditions, TRUE))
    if not terms.free.isdisjoint(hot):
        return None

    pattern = replace(target, dtype=BOOL, tensor=fresh(), gap=FALSE)
    marks = fold(OR, tuple(landing), masked(OR, conditions, TRUE))
    route = plan(Assignment(pattern, marks)).because("the result's pattern, which is made once")

    own = [*landing, *plain]
    table = whole_access(fresh(), family("dense", range(len(own))), own, constant(positions, 0))
    subscripts: dict[Index, Affine[Index]] = {
        index: as_subscript(cast(array, INT64)) for index, array in arrays.items()
    }
    found: Expr = Position(INT64, substitute(pattern, subscripts))
    places = plan(Assignment(table, cast(everywhere(found), positions)))
    route = route.then(places.because("where each term lands, which is found once"))

    entry = Index(f"entry_{pattern.tensor}", "entry", Size(buffer_name(pattern.tensor, "values")))
    values = whole_access(target.tensor, family("dense", [0]), [entry], target.gap)
    lands = masked(body.op, [Present(BOOL, one_hot(table, entry))], everywhere(terms))
    *before, last = plan(
        Assignment(values, replace(body, indices=(*body.indices, *plain), body=lands))
    ).steps
    nest = replace(last.nest, sink=Place(pattern, whole=target))
    return route.then(Route((*before, last._replace(source=assignment, nest=nest))))


def _index_arrays(target: Access, body: Fold, fixed: Collection[str]) -> dict[Index, Access]:
    """The one-hot tensor for each of the result's indices that has one, if no other has gaps."""
    if target.dtype == BOOL:  # as the pattern is, which must be made in the usual way
        return {}
    plain = (DENSE, COMPRESSED, SINGLETON)
    if target.sparse_depth < len(target.axes) or not target.whole or not target.axes:
        return {}
    formula, hot = support(body.body), {}
    for leaf in leaves(formula):
        if isinstance(leaf, Access) and leaf.tensor in fixed and leaf in required(formula):
            level, subscript, *_ = leaf.axes[-1]
            if level.kind == INDEXED and subscript.bare in target.free:
                hot[subscript.indices[0]] = leaf
    usable = len(hot) == len(leaves(formula)) and all(a.level.kind in plain for a in target.axes)
    return hot if usable else {}
