"""Writes out the first trips of a walk whose segments are short and mostly of one length.

Their ends are then predicted, so vectors and masks would only add instructions, and a loop would
take a jump for each entry.
"""

from __future__ import annotations

from rarefy.compiler.algebra.expr import accesses, outer_folds
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.loop_costs import operations
from rarefy.compiler.schedule.steps import Nest

_TRIPS = 8
_LIGHT = 4  # cycles of arithmetic, past which the jump no longer matters


def peeled(nest: Nest, estimates: Estimates) -> Nest:
    folds = outer_folds(nest.body)
    if len(folds) > 1 or not nest.order or not nest.vector_bytes:
        return nest
    loops, body = (folds[0].indices, folds[0].body) if folds else (nest.order, nest.body)
    index, lanes = loops[-1], dict(nest.lanes)
    walked = [access for access in accesses(body) if access.sparse_depth and index in access.free]
    if len(walked) != 1 or lanes.keys() - ({index} if folds or nest.combine else set()):
        return nest
    segments = estimates.sampled(walked[0], len(walked[0].axes) - 1)
    short = segments.regular and segments.typical <= _TRIPS and index in walked[0].loops[-1]
    if not short or outer_folds(body) or operations(body) > _LIGHT:
        return nest
    return nest._replace(lanes=(), peeled=((index, _TRIPS),))
