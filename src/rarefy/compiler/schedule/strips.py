"""Transposes a dense array strip by strip.

A vector along the result's rows gathers from as many rows of the operand. With the vector loop
outside, those few rows are read to their ends, so each cache line is fetched only once.
"""

from __future__ import annotations

from rarefy.compiler.algebra.expr import accesses, outer_folds
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.nests import Candidate
from rarefy.compiler.schedule.steps import Store
from rarefy.compiler.schedule.vectors import adjacent

_HELD = 64  # rows whose lines stay in the cache until the next column needs them


def in_strips(candidate: Candidate, estimates: Estimates) -> Candidate:
    nest, read = candidate.nest, accesses(candidate.nest.body)
    if len(nest.order) < 2 or nest.sink != Store() or nest.combine or nest.limits:
        return candidate
    *outer, row, column = nest.order
    if (
        column not in dict(nest.lanes)
        or estimates.extent(column) <= _HELD
        or outer_folds(nest.body)
    ):
        return candidate
    turned = [a for a in read if {row, column} <= a.free and adjacent(a, row)]
    if not turned or any(axis.partial for access in read for axis in access.axes):
        return candidate
    order = (*outer, column, row)
    trips = candidate.trips if outer else estimates.extent(column) / _HELD
    return candidate._replace(nest=nest._replace(order=order, split=order[0]), trips=trips)
