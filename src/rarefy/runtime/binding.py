"""A program fitted to operands of one set of shapes. It runs the plan that their data calls for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Const
from rarefy.compiler.algebra.problem import Guess, Problem, buffer_name
from rarefy.compiler.algebra.promotion import check_fits
from rarefy.compiler.algebra.range_errors import range_error
from rarefy.compiler.cells import Cell, rounded
from rarefy.compiler.schedule.steps import Options, Step, chunk_count
from rarefy.formats.storage import Storage, same_gaps
from rarefy.runtime.executable import Executable
from rarefy.runtime.operand import Operand
from rarefy.runtime.plans import Needs, Plans, completed
from rarefy.runtime.results import collected
from rarefy.runtime.steps import Buffers, TooManyEntries
from rarefy.runtime.tiering import Plan

_KEPT = 64  # results of steps that bound operands decide


class Job(NamedTuple):
    """All that a call says, besides its operands."""

    sizes: dict[str, int]
    offsets: Sequence[int]
    request: Request
    options: Options
    refuted: frozenset[Guess] = frozenset()


class Program(Protocol):
    kept: dict[Any, Buffers]

    def instantiate(self, job: Job, operands: Sequence[Operand]) -> tuple[Plans, Problem]: ...


class Planned(NamedTuple):
    """A plan with its trees, for a listing."""

    problem: Problem
    steps: tuple[Step, ...]
    inputs: dict[str, np.dtype[Any]]  # the operands' buffers, in order


class _GuardFailed(Exception):
    """The data is not as the plan guessed."""


class Binding:
    """`arrays` are always the operands' own, one after another."""

    def __init__(self, program: Program, job: Job, operands: Sequence[Operand]) -> None:
        self._program, self._job = program, job
        self._plans, self.problem = plans, problem = program.instantiate(job, operands)
        numbers, template, widest = problem.numbers, plans.template, job.options.target.widest
        self._cell = Cell(
            tuple([rounded(numbers[symbol]) for symbol in template.sized]),
            tuple([operand.counts for operand in operands]),
            tuple([(s, b) for b in template.blocks for s in template.sized if not numbers[s] % b]),
            stencils=tuple([operand.is_stencil for operand in operands]),
        )
        self._widths = tuple([(s, numbers[s]) for s in template.widths if numbers[s] <= widest])
        self._twins = plans.twins(self._cell)
        self._needs: dict[Any, tuple[Cell, Needs | None]] = {}
        self._fitted: dict[Any, _Fitted] = {}
        self._others: dict[Any, Binding] = {}  # for other answers, and for refuted guesses
        self._only: _Fitted | None = None  # if the data has no say in the plan
        self.shortcut: Callable[[list[Array]], Array] | None = None

    def for_scalars(self, arrays: list[Array], operands: Sequence[Operand]) -> Binding:
        """This one, unless the scalars decide other fill values, and perhaps another format."""
        plans, problem = self._plans, self.problem
        if problem.conditions and (answers := plans.answers(arrays, problem)) != plans.expected:
            return self._other(answers, self._job, operands).for_scalars(arrays, operands)
        return self

    def run(
        self, arrays: list[Array], operands: Sequence[Operand], in_place: bool = False
    ) -> list[Storage]:
        """The updated operands, and last the result. Only `in_place` may it write into theirs."""
        binding, executable, buffers = self._compute(arrays, operands, in_place)
        problem, storages = binding.problem, []
        for output in problem.outputs:
            gap = output.fill
            fill = gap.value if isinstance(gap, Const) else evaluate(gap, buffers, problem.numbers)
            storages.append(collected(output, executable.making[output.tensor], buffers, fill))
        return storages

    def array(self, arrays: list[Array], operands: Sequence[Operand]) -> Any:
        """The result, if this is the binding `for_scalars`, and `is_plain`."""
        binding, _, buffers = self._compute(arrays, operands, False)
        values, shape = buffers[binding._plans.result], binding.problem.outputs[-1].shape
        return values if len(shape) == 1 else values.reshape(shape)[()]

    @property
    def is_plain(self) -> bool:
        """True if all that it makes is a NumPy array in C order, or a number."""
        return self._plans.is_plain

    def planned(self, operands: Sequence[Operand], exact: bool = False) -> Planned:
        """What a call would run. An `exact` plan is for these very sizes, and any patterns."""
        arrays = [array for operand in operands for array in operand.arrays]
        if (other := self.for_scalars(arrays, operands)) is not self:
            return other.planned(operands, exact)
        cell = self._cell if exact else self._cell._replace(twins=self._twins.among(arrays))
        steps = Needs.SAMPLES if exact else self._plans.steps(cell, None)
        if isinstance(steps, Needs):
            steps = self._plans.steps(completed(cell, steps, self._widths, operands), steps)
        assert not isinstance(steps, Needs)
        chunks = {chunk_count(step.nest.target.tensor): step.chunks for step in steps}
        problem = self.problem._replace(numbers=self.problem.numbers | chunks)
        return Planned(problem, steps, self._plans.inputs)

    def _compute(
        self, arrays: list[Array], operands: Sequence[Operand], in_place: bool
    ) -> tuple[Binding, Executable, Buffers]:
        plans, problem = self._plans, self.problem
        if problem.conditions and (other := self.for_scalars(arrays, operands)) is not self:
            return other._compute(arrays, operands, in_place)
        fitted = self._only or self._choose(arrays, operands)
        if (executable := fitted.plan.repeat()) is not fitted.executable:
            fitted.fit(executable, plans, problem)
        buffers = dict(zip(plans.inputs, arrays, strict=False))
        if (old := fitted.overwritten) and not (
            in_place and self._may_overwrite(buffers, old, operands)
        ):
            buffers[old] = buffers[old].copy()
        try:
            self._steps(fitted, buffers, operands)
            return self, executable, buffers
        except _GuardFailed as failure:
            (guess,) = failure.args
            job = self._job._replace(refuted=self._job.refuted | {guess})
        except TooManyEntries:
            guess, job = None, self._job._replace(options=self._job.options._replace(wide=True))
        # The format must not depend on the data, so it stays as first chosen.
        job = job._replace(request=job.request._replace(format=problem.outputs[-1].format))
        return self._other(guess, job, operands)._compute(arrays, operands, in_place)

    def _steps(self, fitted: _Fitted, buffers: Buffers, operands: Sequence[Operand]) -> None:
        problem = self.problem
        for expr, dtype in problem.narrowed:
            check_fits(evaluate(expr, buffers, problem.numbers), dtype)
        for step, sizes, guard, key, owner in fitted.steps:
            kept = self._program.kept if owner is None else operands[owner].verdicts()
            if key is None or kept is None:
                step.run(sizes, buffers)
            elif (known := kept.get(key)) is not None:
                buffers.update(known)
            else:
                step.run(sizes, buffers)
                if len(kept) >= _KEPT:
                    kept.clear()
                kept[key] = {name: buffers[name] for name in step.makes}
            if guard and buffers[guard][0]:
                if check := problem.checks.get(guard):
                    raise range_error(check, buffers, problem.numbers, problem.labels)
                raise _GuardFailed(problem.guards[guard])

    def _choose(self, arrays: list[Array], operands: Sequence[Operand]) -> _Fitted:
        twins = self._twins.among(arrays) if self._twins.pairs else ()
        if twins not in self._needs:
            cell = self._cell._replace(twins=twins) if twins else self._cell
            self._needs[twins] = cell, self._plans.needs(cell, self._widths)
        cell, needs = self._needs[twins]
        if needs is not None:
            cell = completed(cell, needs, self._widths, operands)
        if (fitted := self._fitted.get(key := (twins, cell.segments))) is None:
            plan = self._plans.plan(cell, self._widths, needs)
            fitted = self._fitted[key] = _Fitted(plan, self._plans, self.problem)
        if needs is None and not self._twins.pairs:
            self._only = fitted
            self.shortcut = self._shortcut(fitted)
        return fitted

    def _shortcut(self, fitted: _Fitted) -> Callable[[list[Array]], Array] | None:
        problem = self.problem
        if len(fitted.steps) > 1 or problem.narrowed or problem.conditions or not self.is_plain:
            return None
        (step, sizes, *_), shape = fitted.steps[0], problem.outputs[-1].shape
        run = step.shortcut(sizes, self._plans.inputs, shape) if shape else None
        if run is None or fitted.plan.final:
            return run

        def counted(arrays: list[Array]) -> Array:
            if (executable := fitted.plan.repeat()) is not fitted.executable:
                fitted.fit(executable, self._plans, problem)
                self.shortcut = self._shortcut(fitted)
            return run(arrays)

        return counted

    def _other(self, reason: object, job: Job, operands: Sequence[Operand]) -> Binding:
        if reason not in self._others:
            self._others[reason] = Binding(self._program, job, operands)
        return self._others[reason]

    def _may_overwrite(self, buffers: Buffers, name: str, operands: Sequence[Operand]) -> bool:
        values, gap = buffers[name], self.problem.outputs[-1].fill
        others = (array for other, array in buffers.items() if other != name)
        if not values.flags.writeable or any(np.may_share_memory(values, a) for a in others):
            return False
        # Views of a tensor share its values, and would see new entries beside the old fill.
        target = operands[self._plans.operand_of(name)].storage
        return isinstance(gap, Const) and same_gaps(target, gap.value)


class _Fitted:
    """A plan's steps, each with the sizes of one call filled in."""

    def __init__(self, plan: Plan, plans: Plans, problem: Problem) -> None:
        self.plan = plan
        self.fit(plan.executable, plans, problem)

    def fit(self, executable: Executable, plans: Plans, problem: Problem) -> None:
        numbers, steps = problem.numbers | executable.numbers, []
        # All that a kept result depends on: for the bound operands, and for each one's guards.
        history: dict[int | None, tuple[Any, ...]] = {}
        for step, invariant, guarded in plans.roles(executable):
            sizes, owner, key = step.sized(numbers), None if invariant else guarded, None
            if invariant or owner is not None:
                key = history[owner] = (*history.get(owner, ()), step.identity, sizes.identity)
            guard = step.values if step.values in plans.tested else None
            steps.append((step, sizes, guard, key, owner))
        over = executable.record[-1].over
        old = buffer_name(over, "values") if over else None
        self.steps, self.overwritten = steps, old if old in plans.inputs else None
        self.executable = executable
