"""The plan of a call on a GPU, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rarefy.compiler.algebra.problem import Problem
from rarefy.compiler.schedule.grid.tree import GridStep, Tier, spread_of
from rarefy.compiler.schedule.tree import Branch, Loop, Place


def explain(problem: Problem, steps: Sequence[GridStep]) -> str:
    lines = []
    for number, step in enumerate(steps, 1):
        grid, nest = step.grid, step.nest
        name = problem.labels.get(nest.target.tensor, nest.target.tensor)
        lines.append(f"step {number} makes {name}" + f": {step.reason}" * bool(step.reason))
        if not isinstance(nest.sink, Place):
            lines.append(
                "  its entries are counted, then listed" + ", then sorted" * bool(grid.unsorted)
            )
        if grid.atomic:
            lines.append("  its terms are combined by atomic updates, in no fixed order")
        if grid.parted or nest.split:
            lines.append(f"  in {step.chunks:,} {'ranges' if nest.split else 'parts'}")
        lines += _tier(grid.tier, "")
        if grid.long:
            rows = f"{problem.labels.get(tensor := grid.long.access.tensor, tensor)}"
            lines += _tier(
                grid.long.tier, f", for rows of {rows} with over {grid.long.length} entries"
            )
    return "\n".join(lines)


def _tier(tier: Tier, purpose: str) -> Iterator[str]:
    yield f"  teams of {tier.team}{purpose}"
    yield from _loops(tier.nest.first_branches, tier.nest.inner, 2)


def _loops(branches: tuple[Branch, ...], loops: tuple[Loop, ...], depth: int) -> Iterator[str]:
    for branch in branches:
        yield "  " * depth + branch.fold.op.name
        yield from _loops((), branch.loops, depth + 1)
    for loop in loops[:1]:
        run = spread_of(loop)
        facts = [
            type(loop.find).__name__.lower(),
            run.share.value,
            f"over {run.ways} lanes" * (run.ways > 1),
            f"{run.lanes} at a time" * (run.lanes > 1),
            f"{run.rounds} rounds together" * (run.rounds > 1),
        ]
        yield "  " * depth + f"{loop.index}  {', '.join(filter(None, facts))}"
        yield from _loops(loop.branches, loops[1:], depth + 1)
