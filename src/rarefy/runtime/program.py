"""The pipeline: a program and its operands, to a plan, to something that can be called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import (
    Request,
    elaborate,
    operand_tensor,
)
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Assignment, Const, Scalar, accesses, walk
from rarefy.compiler.algebra.problem import Guess, Problem, buffer_name, buffer_names
from rarefy.compiler.algebra.promotion import check_fits
from rarefy.compiler.algebra.range_errors import range_error
from rarefy.compiler.rewrite.twins import Pair, merged_pairs
from rarefy.compiler.schedule.estimates import Estimates, Segments, rounded
from rarefy.compiler.schedule.rules import RULES
from rarefy.compiler.schedule.schedule import improve, search, with_index_types
from rarefy.compiler.schedule.steps import Options, Step, chunk_count
from rarefy.compiler.schedule.verify import verify
from rarefy.formats.storage import Storage
from rarefy.runtime.operand import Operand, input_arrays, sampled_segments
from rarefy.runtime.results import Collector
from rarefy.runtime.steps import Buffers, Runnable
from rarefy.runtime.twins import Twins


class GuardFailed(Exception):
    """The data is not as the plan guessed."""

    def __init__(self, guess: Guess) -> None:
        self.guess = guess


class Planned(NamedTuple):
    problem: Problem
    steps: tuple[Step, ...]
    inputs: tuple[tuple[str, DType], ...]  # the operands' buffers, in the order of `input_arrays`
    twins: Twins


def plan_program(
    program: syntax.Program,
    operands: Mapping[str, Operand],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
    options: Options,
    refuted: frozenset[Guess],
    compares: bool,
) -> Planned:
    """If it `compares`, the plan may hold only for operands that are twins as these are."""
    problem = elaborate(
        program,
        {name: operand.type for name, operand in operands.items()},
        sizes,
        offsets,
        request,
        refuted if options.reassociate else refuted | {Guess.SPLIT},
        options.target,
    )
    inputs: list[tuple[str, DType]] = []
    arrays: list[Array] = []
    counts, segments = [], []
    for position, storage in enumerate(operand.storage for operand in operands.values()):
        tensor = operand_tensor(position)
        names = [*buffer_names(tensor, storage.format.levels), buffer_name(tensor, "fill")]
        arrays += (own := input_arrays(storage))
        inputs += zip(names, (array.dtype for array in own), strict=False)
        counts.append((tensor, tuple(float(rounded(count)) for count in storage.counts())))
        segments.append((tensor, sampled_segments(storage)))
    tensors = (a for target, body in problem.assignments for a in (target, *accesses(body)))
    blocks = {axis.level.block for access in tensors for axis in access.axes} - {0}
    numbers = problem.numbers.items()
    bounds = tuple((symbol, rounded(abs(number))) for symbol, number in numbers)
    multiples = frozenset(
        (symbol, b) for symbol, number in numbers for b in blocks if number % b == 0
    )
    large = {
        tensor for tensor, levels in counts if levels and levels[-1] >= options.target.compared_from
    }
    pairs = merged_pairs(problem.assignments, large) if compares else ()
    twins = Twins(pairs, inputs, arrays)
    result = problem.outputs[-1]
    # With other updates, one of their targets could be refused after this one had been written.
    updated = result.updates and result.name in operands and len(problem.outputs) == 1
    steps = _plan(
        problem.assignments,
        bounds,
        multiples,
        tuple(counts),
        tuple(segments),
        twins.found,
        ((result.tensor, operand_tensor([*operands].index(result.name))),) if updated else (),
        tuple(inputs),
        options,
    )
    chunks = {chunk_count(step.nest.target.tensor): step.chunks for step in steps}
    problem = problem._replace(numbers=problem.numbers | chunks)
    return Planned(problem, steps, tuple(inputs), twins)


@lru_cache(maxsize=1024)
def _plan(
    assignments: tuple[Assignment, ...],
    bounds: tuple[tuple[str, int], ...],
    multiples: frozenset[tuple[str, int]],
    counts: tuple[tuple[str, tuple[float, ...]], ...],
    segments: tuple[tuple[str, tuple[Segments, ...]], ...],
    patterns: tuple[Pair, ...],
    replaces: tuple[Pair, ...],
    inputs: tuple[tuple[str, DType], ...],
    options: Options,
) -> tuple[Step, ...]:
    read = {access.tensor for _, body in assignments for access in accesses(body)}
    facts = dict(bounds), multiples, dict(counts), dict(segments), dict(patterns), dict(replaces)
    returned = frozenset(target.tensor for target, _ in assignments) - read
    estimates = Estimates(options.target, *facts, returned)
    steps = improve(search(assignments, estimates, options), RULES, estimates, options)
    steps = list(with_index_types(steps, dict(inputs), estimates, options))
    return tuple(step._replace(nest=verify(step.nest)) for step in steps)


class Executable:
    """A plan's machine code, for operands of one signature."""

    def __init__(self, planned: Planned) -> None:
        self.problem, steps, inputs, self.twins = planned
        self._names = [name for name, _ in inputs]
        guards = {*self.problem.guards, *self.problem.checks}
        self._steps = [
            (Runnable(step, self.problem.numbers), name if name in guards else None)
            for step in steps
            for name in [buffer_name(step.nest.target.tensor, "values")]
        ]
        asked = (node for condition, _ in self.problem.conditions for node in walk(condition))
        self._asked = [self._names.index(n.buffer) for n in asked if isinstance(n, Scalar)]
        self._answered: tuple[list[bytes] | None, tuple[bool, ...]] = None, ()
        self.expected = tuple(answer for _, answer in self.problem.conditions)
        nests = {step.nest.target.tensor: step.nest for step in steps}
        over = steps[-1].nest.over
        old = buffer_name(over, "values") if over else None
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
                if check := self.problem.checks.get(guard):
                    raise range_error(check, buffers, self.problem.numbers, self.problem.labels)
                raise GuardFailed(self.problem.guards[guard])
        return buffers

    def answers(self, arrays: list[Array]) -> tuple[bool, ...]:
        """How the plan's conditions come out for these operands' scalars."""
        # NumPy is slow on single numbers, and a loop mostly repeats them.
        key, (last, answers) = [arrays[n].tobytes() for n in self._asked], self._answered
        if key != last:
            buffers, numbers = dict(zip(self._names, arrays, strict=False)), self.problem.numbers
            answers = tuple(bool(evaluate(c, buffers, numbers)) for c, _ in self.problem.conditions)
            self._answered = key, answers
        return answers

    def shortcut(self, shape: tuple[int, ...]) -> Callable[[list[Array]], Array] | None:
        if len(self._steps) > 1 or self.problem.narrowed or self.twins.pairs or self.expected:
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
