"""The planner's entry point: assignments in, finished steps out."""

from __future__ import annotations

from rarefy.base.dtypes import INT32, INT64, DType
from rarefy.compiler.algebra.expr import Assignment, Fold, Index, accesses, walk
from rarefy.compiler.algebra.problem import buffer_name, buffer_names
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.patches import in_place
from rarefy.compiler.schedule.peeling import peeled
from rarefy.compiler.schedule.planner import Planner
from rarefy.compiler.schedule.runs import without_runs
from rarefy.compiler.schedule.scatter import with_taps_inside
from rarefy.compiler.schedule.steps import LONGEST_UPDATE, Nest, Options, Step, Store
from rarefy.compiler.schedule.threads import divided
from rarefy.formats.storage import index_type

_CACHED = 2_000_000  # entries that fit a last-level cache
_LONG_JOB = 200_000_000  # cycles from which Ctrl-C must not wait for the end of a chunk


def plan_steps(
    assignments: tuple[Assignment, ...],
    estimates: Estimates,
    index_types: dict[str, DType],
    options: Options,
) -> tuple[Step, ...]:
    planner, types = Planner(estimates, options), dict(index_types)
    steps: dict[str, Step] = {}
    for number, assignment in enumerate(assignments):
        read_later = any(
            a.tensor == assignment.target.tensor
            for _, body in assignments[number + 1 :]
            for a in accesses(body)
        )
        for stage in planner.plan(assignment).stages:
            if (tensor := stage.candidate.nest.target.tensor) not in steps:
                final = tensor == assignment.target.tensor and not read_later
                for step in divided(stage, planner, final):
                    nest = _tuned(
                        _typed(step.nest, types, estimates, options), step.cost, estimates
                    )
                    steps[nest.target.tensor] = step._replace(nest=nest)
    return tuple(steps.values())


def _tuned(nest: Nest, cost: float, estimates: Estimates) -> Nest:
    """Changes that help whatever the rest of the plan is, and so need no price."""
    if (old := estimates.replaces.get(nest.target.tensor)) and cost < LONGEST_UPDATE:
        nest = in_place(nest, old)
    nest = peeled(without_runs(with_taps_inside(nest), estimates), estimates)
    large = (a for a in accesses(nest.body) if estimates.entries(a) > _CACHED)
    streamed = tuple(a for a in large if a.sparse_depth and (nest.lanes or nest.peeled))
    return nest._replace(polled=_polled(nest, cost, estimates), streamed=streamed)


def _polled(nest: Nest, cost: float, estimates: Estimates) -> frozenset[Index]:
    """In a long job, every loop but the innermost, and that too if it alone could take long."""
    if cost < _LONG_JOB:
        return frozenset()
    folds = [node for node in walk(nest.body) if isinstance(node, Fold)]
    polled = set()
    for loops in (nest.order, *(fold.indices for fold in folds)):
        for index in loops:
            innermost = index == loops[-1] and not any(index in fold.free for fold in folds)
            if not innermost or estimates.extent(index) > _LONG_JOB / 10:
                polled.add(index)
    return frozenset(polled)


def _typed(nest: Nest, types: dict[str, DType], estimates: Estimates, options: Options) -> Nest:
    target = nest.result
    pattern = nest.sink.pattern if isinstance(nest.sink, Store) else None
    for depth, axis in enumerate(target.axes):
        own = {
            "pos": INT64 if options.wide else INT32,
            "crd": index_type(int(estimates.size(axis.size))),
        }
        for part, dtype in own.items():
            shared = types.get(buffer_name(pattern.tensor, part, depth)) if pattern else None
            types[buffer_name(target.tensor, part, depth)] = shared or dtype
    names = (
        name
        for access in (target, *accesses(nest.body))
        for name in buffer_names(access.tensor, [axis.level for axis in access.axes])[:-1]
    )
    return nest._replace(index_types=tuple({name: types[name] for name in names}.items()))
