"""Subscripts that are computed, such as `p[i]` or `i // 2`, in terms of what loops can do.

A dense level takes any position, so there the subscript is simply evaluated. A sparse level is
searched for it, if it is a first level or is asked for one coordinate. Any other must be walked,
and a result must be written by an index of its own. There the subscript gives way to
a new index `v`, and the expression is limited to the points at which `v` equals it:

    A[i, q[j]]   is   sum(stored(Q[j,v]) * A[i,v], v)       Q[j,v] has an entry where v == q[j]
    A[i, j // 2] is   sum(stored(one[j - 2*v - r]) * A[i,v], v, r)

`Q` is a view of `q`, which the planner may transpose like any other sparse operand.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarefy.base.dtypes import BOOL, INT64
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    FALSE,
    TRUE,
    Access,
    Assignment,
    Axis,
    Call,
    Const,
    Coordinate,
    Expr,
    Fold,
    Gate,
    Index,
    Present,
    Size,
    accesses,
    cast,
    constant,
    extent,
    operands_of,
    uncast,
)
from rarefy.compiler.algebra.operators import ADD, MULTIPLY, OPERATORS, OR, Operator
from rarefy.compiler.algebra.problem import LINK, RangeCheck, whole_access
from rarefy.compiler.algebra.reductions import everywhere, fold
from rarefy.compiler.algebra.support import equals, fill, identity
from rarefy.formats.kinds import DENSE, INDEXED
from rarefy.formats.levels import Level, family

_UNSIGNED = np.dtype("uint64")


def as_subscript(position: Expr) -> Affine[Index]:
    """What is affine stays so, and then `x[p[i] + k]` is still a vector over `k`."""
    match position:
        case Coordinate(subscript=subscript):
            return subscript
        case Const():
            return Affine((), int(position.value))
        case Call(op=op, args=(left, right)) if op.name in ("add", "subtract"):
            return as_subscript(left) + as_subscript(right) * (1 if op is ADD else -1)
    return Affine.of(Index("computed", "", None, position))


def require_in_range(position: Expr, side: Size, subject: str, context: Context) -> None:
    """Add a step that raises an error, ahead of all that would use the position."""
    # As an unsigned number, a negative position is past any side.
    bounds = cast(_listed(position, context), _UNSIGNED), cast(extent(side), _UNSIGNED)
    outside = call(BOOL, OPERATORS["greater_equal"], *bounds)
    flag = context.scalar(fold(OR, tuple(sorted(outside.free)), everywhere(outside)))
    context.checks.setdefault(flag.buffer, RangeCheck(position, side, subject))


def _listed(position: Expr, context: Context) -> Expr:
    """A whole array as one vector, since its rows are often too short for vectors of their own."""
    array = uncast(position)
    if (
        not isinstance(array, Access)
        or not array.whole
        or array.sparse_depth
        or len(array.axes) < 2
    ):
        return position
    count = math.prod(axis.size.value(context.numbers) for axis in array.axes)
    element = context.index("element", Size(context.number(count)))
    return cast(whole_access(array.tensor, family("dense", [0]), [element], array.gap), INT64)


def lands_on(index: Index, position: Expr, context: Context) -> Expr:
    """True where the index equals the position, which must be in its range."""
    array = uncast(position)
    # A transposed copy takes in every element, and only those that are read have been checked.
    if not (isinstance(array, Access) and array.whole and not array.sparse_depth):
        array = context.temporary(everywhere(position), "dense")
    return Present(BOOL, one_hot(array, index))


def one_hot(array: Access, index: Index) -> Access:
    """A dense array of integers, seen as a tensor with an entry where `index` is the element."""
    level, side = Level(INDEXED, len(array.axes)), index.extent
    return replace(array, axes=(*array.axes, Axis(level, Affine.of(index), side, False, side)))


def zero_at(difference: Affine[Index], tensor: str, context: Context) -> Access:
    """True where the difference is 0: a tensor of one element, to which loops can seek."""
    unit = Size(None, 1)
    axis = Axis(Level(DENSE, 0), Affine(), unit, False, unit)
    one = Access(BOOL, tensor, (axis,), FALSE)
    if Assignment(one, TRUE) not in context.assignments:
        context.assignments.append(Assignment(one, TRUE))
    return replace(one, axes=(axis._replace(subscript=difference, checked=True),))


def masked(op: Operator, conditions: Sequence[Expr], body: Expr) -> Expr:
    """The terms of a fold: the body's entries where all the conditions hold."""
    dtype, gap = body.dtype, fill(body)
    # The planner can factor a product. But a complex number times 1 is not always itself.
    multiplies = op is ADD and dtype.kind in "fiu" and (gap is None or equals(gap, 0))
    for condition in conditions:
        if multiplies and not any(access.tensor == LINK for access in accesses(condition)):
            body = Call(dtype, MULTIPLY, (cast(condition, dtype), body))
        else:
            body = Gate(dtype, condition, body, identity(op, dtype))
    return body


def picked(indices: tuple[Index, ...], conditions: Sequence[Expr], read: Expr) -> Expr:
    """`read` at the one point of the indices at which the conditions hold."""
    op, gap = OR if read.dtype == BOOL else ADD, fill(read)
    total = fold(op, indices, masked(op, conditions, read))
    if gap is None:
        return everywhere(total)
    return total if gap == constant(read.dtype, 0) else Gate(read.dtype, TRUE, total, gap)


def without_picks(
    indices: tuple[Index, ...], product: Expr, picks: set[Expr]
) -> tuple[tuple[Index, ...], Expr]:
    """One sum for a sum of products of `picked` reads, so that its loops may go in any order."""
    factors = operands_of(product, MULTIPLY)
    inner = [f for f in dict.fromkeys(factors) if f in picks and isinstance(f, Fold)]
    if not inner or not equals(fill(product), 0):
        return indices, product

    def opened(node: Expr) -> Expr:
        if isinstance(node, Call) and node.op is MULTIPLY:
            return node.with_children(tuple(map(opened, node.args)))
        return node.children[0] if node in inner else node

    return (*indices, *(index for pick in inner for index in pick.indices)), opened(product)
