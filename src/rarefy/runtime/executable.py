"""A plan's machine code: made from its trees, or linked from what an earlier process stored."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from rarefy.compiler.algebra.expr import accesses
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


class Compilation:
    """Trees that are lowered at once, and compiled by other threads."""

    def __init__(self, steps: Sequence[Step], tiers: Sequence[Tier]) -> None:
        from rarefy.compiler import pipeline

        self._steps, self._batch = steps, jit.Batch()
        self._known: dict[Nest, tuple[Lowered, tuple[jit.Linked, ...]]] = {}
        new: dict[Nest, tuple[Step, Tier]] = {}
        for step, tier in zip(steps, tiers, strict=True):
            old = _lowered.get(step.nest)
            if old is None or min(phase.code.tier for phase in old[1]) < tier:
                new[step.nest] = step, tier
            else:
                self._known[step.nest] = old
        lowered = pipeline.lowered(step for step, _ in new.values())
        with self._batch.adding():
            self._pending = {
                nest: (each._replace(phases=()), [self._batch.add(p, tier) for p in each.phases])
                for each, (nest, (_, tier)) in zip(lowered, new.items(), strict=True)
            }
        named = {n: (face, [p.code for p in phases]) for n, (face, phases) in self._known.items()}
        named |= self._pending
        self.record = tuple(_described(step, *named[step.nest]) for step in steps)

    def is_ready(self) -> bool:
        return self._batch.is_compiled()

    def result(self) -> Executable:
        """Waits, unless it `is_ready`."""
        known, linked = self._known, self._batch.link()
        if len(_lowered) > _NESTS:
            _lowered.clear()
        for nest, (interface, codes) in self._pending.items():
            known[nest] = _lowered[nest] = interface, tuple(linked[code] for code in codes)
        return Executable(self.record, [known[step.nest][1] for step in self._steps])


def _described(step: Step, interface: Lowered, phases: Sequence[jit.Code]) -> StepCode:
    nest, codes = step.nest, tuple(phases)
    built = tuple(axis.level.kind for axis in nest.result.axes)
    borrows = bool(interface.aliases) and bool(nest.result.sparse_depth)
    figures = step.cost, step.threads, step.chunks
    lanes = {loop.index for loop in nest.all_loops() if loop.lanes > 1 and not loop.find.levels}
    packed = {access for loop in nest.inner for access in loop.packs}
    direct = (a for a in (nest.target, *accesses(nest.body)) if a not in packed)
    dense = (a for a in direct if a.axes and not a.sparse_depth)
    rows = {buffer_name(a.tensor, "values") for a in dense if not lanes.isdisjoint(a.loops[-1])}
    in_vectors = tuple(sorted(rows.intersection(interface.signature.buffers)))
    return StepCode(
        nest.target.tensor, interface, codes, *figures, nest.over, built, borrows, in_vectors
    )


def linked(record: tuple[StepCode, ...]) -> Executable | None:
    """None if some of its machine code is no longer on disk."""
    try:
        return Executable(record, [[jit.find(code) for code in step.phases] for step in record])
    except jit.Evicted:
        return None
