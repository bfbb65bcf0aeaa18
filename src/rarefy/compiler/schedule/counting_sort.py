"""A counting sort on a result's first level, for loops that give entries in another order."""

from __future__ import annotations

from dataclasses import replace

from rarefy.compiler.algebra.expr import Access
from rarefy.compiler.schedule import layouts
from rarefy.compiler.schedule.nests import Candidate, plan_nest
from rarefy.compiler.schedule.ordering import Setting
from rarefy.compiler.schedule.routes import Route
from rarefy.compiler.schedule.sinks import SinkChooser
from rarefy.compiler.schedule.tree import Assemble, Bucket, Workspace
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON, Kind


def bucketed(candidate: Candidate, name: str, setting: Setting) -> Route | None:
    """The same loops into buckets, which are the result or else a temporary called `name`."""
    nest, (target, body), estimates = candidate.nest, candidate.source, setting.estimates
    sink, raw = nest.sink, isinstance(body, Access) and body.raw
    if not isinstance(sink, Assemble) or sink.workspace is Workspace.NONE or sink.prefix:
        return None
    side = estimates.size(target.axes[0].size)
    if (
        len(target.axes) < 2
        or not target.loops[0]
        or not setting.target.affordable(side, 2 * candidate.entries)
    ):
        return None
    if any(loop.lanes > 1 for loop in nest.all_loops()) or (nest.combine and not raw):
        return None
    kinds: list[Kind] = [DENSE, COMPRESSED, *[SINGLETON] * (len(target.axes) - 2)]
    rest = [index for axis in target.axes[1:] for index in axis.subscript.indices]
    in_order = not raw and [index for index in nest.order if index in rest] == rest
    if not in_order and not raw and target.sparse_depth < len(target.axes):
        return None  # sorting adds into zeros, which would wipe a block's fill
    final = in_order and [axis.level.kind for axis in target.axes] == kinds
    buckets = layouts.with_kinds(target, target.tensor if final else name, target.axes, kinds)
    nest = replace(nest, target=buckets, sink=Bucket(), combine=None)
    work = SinkChooser.of(nest, setting).work(candidate.order, nest.sink)
    time = work / setting.target.shared(setting.target.threads) + setting.target.step
    placed = candidate._replace(nest=nest, price=time * estimates.share(body), work=work)
    if final:
        return Route((placed,))
    estimates.record(buckets, candidate.entries)
    estimates.fixed.update([name] * (estimates.share(body) < 1))
    finish = plan_nest(layouts.between(replace(buckets, raw=not in_order), target), (), setting)
    return Route((placed._replace(reason="groups the entries by their first coordinate"), finish))
