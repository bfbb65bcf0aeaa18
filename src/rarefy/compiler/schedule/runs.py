"""Walks a list of coordinates entry by entry, where finding its runs would gain nothing.

The end of a short run is mispredicted, which costs more than the run's arithmetic.
"""

from __future__ import annotations

from dataclasses import replace

from rarefy.compiler.algebra.expr import Fold, accesses, outer_folds, replaced
from rarefy.compiler.algebra.support import required, support
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.steps import Nest, Store

_SHORT = 4  # entries, up to which adding into memory beats a total in a register


def without_runs(nest: Nest, estimates: Estimates) -> Nest:
    sparse, sink = [a for a in accesses(nest.body) if a.sparse_depth], nest.sink
    if len(sparse) != 1 or not isinstance(sink, Store) or nest.limits or nest.fences:
        return nest
    (access,), body, changed = sparse, nest.body, nest
    last = access.sparse_depth - 1
    if access.raw or not last or not access.repeats(last - 1):
        return nest
    walked = tuple(axis.subscript.bare for axis in access.axes[: last + 1])
    if isinstance(body, Fold) and (*nest.order, *body.indices) == walked and not sink.pattern:
        if estimates.fanout(access, last) > _SHORT or nest.combine or not nest.order:
            return nest
        order = (*nest.order, *body.indices)
        changed = nest._replace(order=order, combine=body.op, body=body.body, lanes=())
    # All that is done for a run must be the sum of what is done for its entries.
    if changed.order[: last + 1] != walked or access not in required(support(changed.body)):
        return nest
    if any(walked[-1] not in fold.free for fold in outer_folds(changed.body)):
        return nest
    raw = replace(access, raw=True)
    sink = replace(sink, pattern=raw) if sink.pattern else sink
    return changed._replace(body=replaced(changed.body, {access: raw}), sink=sink)
