"""A plan's machine code: made from its trees, or linked from what an earlier process stored."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.lower.interface import Lowered
from rarefy.compiler.schedule.steps import Step, chunk_count
from rarefy.runtime import jit
from rarefy.runtime.codegen import Tier
from rarefy.runtime.steps import Runnable, StepCode

if TYPE_CHECKING:
    from rarefy.compiler.schedule.tree import Nest

_NESTS = 1024  # that are remembered, so that plans with a tree in common lower it once
_lowered: dict[Nest, tuple[Lowered, tuple[jit.Linked, ...]]] = {}


class Executable:
    def __init__(self, record: tuple[StepCode, ...], code: Sequence[Sequence[jit.Linked]]) -> None:
        self.record, self.steps = record, list(map(Runnable, record, code))
        self.cost = sum(step.cost for step in record)
        self.numbers = {chunk_count(step.tensor): step.chunks for step in record}
        self.tier = min(code.tier for step in record for code in step.phases)
        self.making = {step.tensor: step for step in record}

    def invariant(self, bound: Container[str], returned: Container[str]) -> list[bool]:
        """For each step, whether it follows from these buffers alone and nothing changes it."""
        made, flags = set[str](), []
        changed = {step.over for step in self.record}
        for step in self.record:
            reads, makes = step.lowered.reads, step.lowered.makes
            fixed = all(name in bound or name in made for name in reads) and not step.over
            flags.append(fixed and step.tensor not in changed and step.tensor not in returned)
            made |= {*makes, buffer_name(step.tensor, "values")} if flags[-1] else set()
        return flags


def compiled(steps: Sequence[Step], tiers: Sequence[Tier]) -> Executable:
    from rarefy.compiler import pipeline

    known = {step.nest: _lowered.get(step.nest) for step in steps}
    new = {
        step.nest: (step, tier)
        for step, tier in zip(steps, tiers, strict=True)
        if (old := known[step.nest]) is None or min(phase.code.tier for phase in old[1]) < tier
    }
    lowered = pipeline.lowered(step for step, _ in new.values())
    with jit.batch() as batch:
        pending = [
            (each._replace(phases=()), [batch.add(phase, tier) for phase in each.phases])
            for each, (_, tier) in zip(lowered, new.values(), strict=True)
        ]
    if len(_lowered) > _NESTS:
        _lowered.clear()
    for nest, (interface, codes) in zip(new, pending, strict=True):
        known[nest] = _lowered[nest] = interface, tuple(batch.linked[code] for code in codes)
    record, natives = [], []
    for step in steps:
        nest = step.nest
        interface, phases = known[nest] or _lowered[nest]
        built = tuple(axis.level.kind for axis in nest.result.axes)
        borrows = bool(interface.aliases) and bool(nest.result.sparse_depth)
        figures = step.cost, step.threads, step.chunks
        codes_ = tuple(phase.code for phase in phases)
        record.append(
            StepCode(nest.target.tensor, interface, codes_, *figures, nest.over, built, borrows)
        )
        natives.append(phases)
    return Executable(tuple(record), natives)


def linked(record: tuple[StepCode, ...]) -> Executable | None:
    """None if some of its machine code is no longer on disk."""
    try:
        return Executable(record, [[jit.find(code) for code in step.phases] for step in record])
    except jit.Evicted:
        return None
