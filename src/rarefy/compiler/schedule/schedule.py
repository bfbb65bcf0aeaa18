"""The planner's stages: the search for each assignment's trees, the rules, and the index types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from rarefy.base.dtypes import INT32, INT64, DType
from rarefy.compiler.algebra.expr import Access, Assignment, accesses
from rarefy.compiler.algebra.problem import buffer_name, buffer_names
from rarefy.compiler.rewrite.unions import without_unions
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.ordering import Effort, Setting
from rarefy.compiler.schedule.planner import Planner
from rarefy.compiler.schedule.routes import NARROW_BEAM
from rarefy.compiler.schedule.rules import Rule, improved
from rarefy.compiler.schedule.steps import Options, Step, chunk_count
from rarefy.compiler.schedule.tree import Nest
from rarefy.formats.storage import index_type


def search(
    assignments: Sequence[Assignment], estimates: Estimates, options: Options, share: float
) -> list[Step]:
    """The temporaries, the copies and the loop orders. A copy that two steps need is made once.

    It may spend this `share` of the usual effort.
    """
    planner, steps = Planner(estimates, options, share), dict[str, Step]()

    def merges_long(rows: Access) -> bool:
        work = estimates.entries(rows) * estimates.reached_length(rows, rows.sparse_depth - 1)
        return options.reassociate and work > options.target.long_merges

    allowance = options.target.effort * share / max(len(assignments), 2)
    for assignment in assignments:
        planner.allow(allowance)
        parts = without_unions(assignment, merges_long)
        for found in (step for part in parts for step in planner.plan(part).steps):
            steps.setdefault(found.nest.target.tensor, Step(found.nest, found.reason))
    return list(steps.values())


def improve(
    steps: Iterable[Step], rules: Sequence[Rule], estimates: Estimates, options: Options
) -> list[Step]:
    setting = Setting(estimates, options, NARROW_BEAM, Effort(options.target), {})
    better: list[Step] = []
    for step in steps:
        first, *later = improved(step, rules, setting)
        estimates.made(step.nest, first.entries)
        estimates.bounds[chunk_count(first.nest.target.tensor)] = first.chunks
        better += first, *later
    return better


def with_index_types(
    steps: Iterable[Step], inputs: dict[str, DType], estimates: Estimates, options: Options
) -> Iterator[Step]:
    types = dict(inputs)
    for step in steps:
        yield step._replace(nest=_typed(step.nest, types, estimates, options))


def _typed(nest: Nest, types: dict[str, DType], estimates: Estimates, options: Options) -> Nest:
    for target, pattern in nest.patterns:
        for depth, axis in enumerate(target.axes):
            own = {
                "pos": INT64 if options.wide else INT32,
                "crd": index_type(estimates.largest(axis.size)),
            }
            for part, dtype in own.items():
                shared = types.get(buffer_name(pattern.tensor, part, depth)) if pattern else None
                types[buffer_name(target.tensor, part, depth)] = shared or dtype
    bodies = [nest.body, *([nest.epilogue.body] if nest.epilogue else [])]
    names = (
        name
        for access in (nest.result, *(access for body in bodies for access in accesses(body)))
        for name in buffer_names(access.tensor, [axis.level for axis in access.axes])[:-1]
    )
    return replace(nest, index_types=tuple({name: types[name] for name in names}.items()))
