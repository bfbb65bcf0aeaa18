"""The pipeline: a program and its operands, to a plan, to something that can be called."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rarefy.algebra import syntax
from rarefy.algebra.elaborate import Assumptions, Operand, Request, elaborate, operand_tensor
from rarefy.algebra.evaluate import evaluate
from rarefy.algebra.expr import Assignment, Const, accesses
from rarefy.algebra.problem import Problem, buffer_name, buffer_names, is_notable
from rarefy.algebra.promotion import check_fits
from rarefy.dtypes import Array, DType
from rarefy.formats.format import Format
from rarefy.formats.storage import Storage
from rarefy.plan.estimates import Estimates, rounded
from rarefy.plan.schedule import plan_steps
from rarefy.plan.steps import Options, Step, Store
from rarefy.plan.twins import Pair, merged_pairs
from rarefy.runtime.results import Collector
from rarefy.runtime.steps import Buffers, Runnable
from rarefy.runtime.twins import Twins

_COMPARED_FROM = 1 << 12  # entries; below this, a second plan would never pay for its compilation
_SAMPLED_FROM = 1 << 14  # entries
_SAMPLE = np.sort(np.arange(1, 65) * 0.6180339887 % 1)  # evenly spread, but with no period


class GuardFailed(Exception):
    """The data holds a nan or an infinity that the plan assumed it would not."""


class Planned(NamedTuple):
    problem: Problem
    steps: tuple[Step, ...]
    inputs: tuple[tuple[str, DType], ...]  # the operands' buffers, in the order of `input_arrays`
    twins: Twins


def input_arrays(storage: Storage) -> tuple[Array, ...]:
    return (
        storage.arrays()
        if is_notable(storage.fill)
        else (*storage.arrays(), np.array([storage.fill]))
    )


def signature(storage: Storage) -> str:
    """All that a plan can depend on, of one operand. A string, because it keeps its hash."""
    types = "".join([array.dtype.char for array in storage.arrays()])
    fill = storage.fill.tobytes() if is_notable(storage.fill) else None
    counts = [*map(rounded, storage.counts()), *_typical_lengths(storage)]
    return f"{_spelling(storage.format)} {storage.shape} {storage.raw} {types} {fill!r} {counts}"


@lru_cache(maxsize=1024)
def _spelling(format: Format) -> str:
    return str(format)


def _typical_lengths(storage: Storage) -> tuple[int, ...]:
    """From a sample, to the nearest power of two. It is 0 for a level that is not worth one."""
    lengths, first = [0] * len(storage.levels), storage.levels[0][1] if storage.levels else None
    for n, (positions, coordinates) in enumerate(storage.levels):
        if not n or coordinates is None or len(coordinates) <= _SAMPLED_FROM or storage.raw:
            continue
        sample = _SAMPLE * len(coordinates)
        if positions is not None:
            ends = positions.searchsorted(sample.astype(positions.dtype), "right")
            sampled = positions[ends] - positions[ends - 1]
        elif n == 1 and first is not None and storage.format.levels[n].kind.continues:
            rows = first[sample.astype(int)]
            sampled = first.searchsorted(rows, "right") - first.searchsorted(rows)
        else:
            continue
        lengths[n] = 1 << round(math.log2(sampled.sum() / len(sampled)))
    return tuple(lengths)


def plan_program(
    program: syntax.Program,
    operands: Mapping[str, Operand],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
    options: Options,
    guarded: bool,
    compares: bool,
) -> Planned:
    """If it `compares`, the plan may hold only for operands that are twins as these are."""
    problem = elaborate(
        program,
        operands,
        sizes,
        offsets,
        request,
        Assumptions(guarded, guarded and options.reassociate),
    )
    inputs: list[tuple[str, DType]] = []
    counts, typical = [], []
    for position, (storage, _) in enumerate(operands.values()):
        tensor = operand_tensor(position)
        names = [*buffer_names(tensor, storage.format.levels), buffer_name(tensor, "fill")]
        inputs += zip(names, (array.dtype for array in input_arrays(storage)), strict=False)
        counts.append((tensor, tuple(float(rounded(count)) for count in storage.counts())))
        typical.append((tensor, _typical_lengths(storage)))
    tensors = (a for target, body in problem.assignments for a in (target, *accesses(body)))
    blocks = {axis.level.block for access in tensors for axis in access.axes} - {0}
    numbers = problem.numbers.items()
    bounds = tuple((symbol, rounded(abs(number))) for symbol, number in numbers)
    multiples = frozenset(
        (symbol, b) for symbol, number in numbers for b in blocks if number % b == 0
    )
    large = {tensor for tensor, levels in counts if levels and levels[-1] >= _COMPARED_FROM}
    pairs = merged_pairs(problem.assignments, large) if compares else ()
    arrays = [array for storage, _ in operands.values() for array in input_arrays(storage)]
    twins = Twins(pairs, inputs, arrays)
    result = problem.outputs[-1]
    updated = result.updates and result.name in operands
    steps = _plan(
        problem.assignments,
        bounds,
        multiples,
        tuple(counts),
        tuple(typical),
        twins.found,
        ((result.tensor, operand_tensor([*operands].index(result.name))),) if updated else (),
        tuple(inputs),
        options,
    )
    return Planned(problem, steps, tuple(inputs), twins)


@lru_cache(maxsize=1024)
def _plan(
    assignments: tuple[Assignment, ...],
    bounds: tuple[tuple[str, int], ...],
    multiples: frozenset[tuple[str, int]],
    counts: tuple[tuple[str, tuple[float, ...]], ...],
    typical: tuple[tuple[str, tuple[int, ...]], ...],
    patterns: tuple[Pair, ...],
    replaces: tuple[Pair, ...],
    inputs: tuple[tuple[str, DType], ...],
    options: Options,
) -> tuple[Step, ...]:
    return plan_steps(
        assignments,
        Estimates(
            dict(bounds), multiples, dict(counts), dict(typical), dict(patterns), dict(replaces)
        ),
        dict(inputs),
        options,
    )


class Executable:
    """A plan's machine code, for operands of one signature."""

    def __init__(self, planned: Planned) -> None:
        self.problem, steps, inputs, self.twins = planned
        self._names = [name for name, _ in inputs]
        guards = self.problem.guards
        self._steps = [
            (Runnable(step, self.problem.numbers), name if name in guards else None)
            for step in steps
            for name in [buffer_name(step.nest.target.tensor, "values")]
        ]
        nests = {step.nest.target.tensor: step.nest for step in steps}
        sink = steps[-1].nest.sink
        old = buffer_name(sink.over, "values") if isinstance(sink, Store) and sink.over else None
        self.overwritten = self._names.index(old) if old in self._names else None  # of the inputs
        self.collectors = [
            Collector(output, nests[output.tensor]) for output in self.problem.outputs
        ]

    def run(self, arrays: list[Array]) -> Buffers:
        buffers = dict(zip(self._names, arrays, strict=False))
        for expr, dtype in self.problem.narrowed:
            check_fits(evaluate(expr, buffers, self.problem.numbers), dtype)
        for step, guard in self._steps:
            step(buffers)
            if guard and buffers[guard][0]:
                raise GuardFailed
        return buffers

    def shortcut(self, shape: tuple[int, ...]) -> Callable[[list[Array]], Array] | None:
        if len(self._steps) > 1 or self.problem.narrowed or self.twins.pairs:
            return None
        return self._steps[0][0].shortcut(self._names, shape)

    def outputs(self, buffers: Buffers) -> list[Storage]:
        storages = []
        for output, collect in zip(self.problem.outputs, self.collectors, strict=True):
            gap = output.fill
            fill = (
                gap.value
                if isinstance(gap, Const)
                else evaluate(gap, buffers, self.problem.numbers)
            )
            storages.append(collect(buffers, fill))
        return storages
