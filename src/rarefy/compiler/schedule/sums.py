"""Finds the floating sums that are long enough for their rounding errors to pile up.

Adding n terms one after another loses up to n roundings: 40 million float32 ones stop at 2**24.
"""

from __future__ import annotations

import math

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.algebra.operators import ADD, Operator
from rarefy.compiler.algebra.support import required, support
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.tree import Branch, Nest
from rarefy.compiler.target import Target

_IN_MEMORY = 4  # times the longest sum in registers, as compensating in memory costs much more
_RARE = 8  # rows for each term of an element, from which a block may have that many times the rows


def is_floating_sum(nest: Nest, op: Operator | None, dtype: DType) -> bool:
    return op is ADD and nest.reassociate and dtype.char in "fdFD"


def drifting_branches(nest: Nest, target: Target) -> list[Branch]:
    """Blocks cost a short sum next to nothing, so any fold that could be long has them."""

    def trips(branch: Branch) -> float:
        sides = ((loop.index.extent.constant or math.inf) / loop.lanes for loop in branch.loops)
        return math.prod(sides) / branch.accumulators

    return [
        branch
        for branch in nest.all_branches()
        if is_floating_sum(nest, branch.fold.op, branch.fold.dtype)
        and not branch.block
        and trips(branch) > target.longest_sum
    ]


def may_drift(nest: Nest) -> bool:
    """True if it adds into memory, and nothing stops the drift if the data make a sum long."""
    if nest.compensated or nest.over:  # an update in place has few terms for each element
        return False
    return is_floating_sum(nest, nest.combine, nest.target.dtype)


def drifts(nest: Nest, writes: float, estimates: Estimates) -> bool:
    """True if some element is likely to be added to very often."""
    if not may_drift(nest):
        return False
    mean = writes / estimates.volume(axis.size for axis in nest.target.axes)
    return max(mean, _most_terms(nest, estimates)) > _IN_MEMORY * estimates.target.longest_sum


def block_rows(nest: Nest, estimates: Estimates) -> int:
    """How many trips of the first loop may add to the result between two flushes."""
    rare = _most_terms(nest, estimates) * _RARE <= estimates.extent(nest.inner[0].index)
    return 2 * estimates.target.longest_sum * (_RARE if rare else 1)


def _most_terms(nest: Nest, estimates: Estimates) -> float:
    """Each sparse factor bounds them, by its entries that share a coordinate of the result."""
    reduced = set(nest.order) - nest.target.free
    most = estimates.volume(index.extent for index in reduced)
    for access in required(support(nest.body)):
        if isinstance(access, Access) and access.sparse_depth:
            levels = access.loops[: access.sparse_depth]
            kept = [n for n, loops in enumerate(levels) if loops and loops.isdisjoint(reduced)]
            sharing = min((estimates.heaviest(access, n) for n in kept), default=math.inf)
            terms = min(sharing, estimates.blocks(access))
            terms *= estimates.volume(index.extent for index in reduced.difference(*levels))
            most = terms if access.raw and not reduced else min(most, terms)
    return most
