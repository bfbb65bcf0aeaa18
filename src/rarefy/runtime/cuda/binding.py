"""A program fitted to operands of one set of shapes on a card. It takes and gives `Storage`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base.errors import KindError
from rarefy.compiler import pipeline
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Const, walk
from rarefy.compiler.algebra.problem import Output, buffer_name
from rarefy.compiler.algebra.promotion import check_fits
from rarefy.compiler.algebra.range_errors import range_error
from rarefy.compiler.cells import Cell, rounded
from rarefy.compiler.lower.grid import routines
from rarefy.compiler.schedule.grid.target import GridTarget
from rarefy.compiler.schedule.grid.tree import GridStep
from rarefy.compiler.schedule.steps import Options
from rarefy.formats.kinds import Buffers as LevelBuffers
from rarefy.formats.kinds import LooseCompressed
from rarefy.formats.storage import Storage, at_width, same_gaps
from rarefy.runtime.binding import Job
from rarefy.runtime.cuda import patterns
from rarefy.runtime.cuda.operand import ALIGNMENT, DeviceOperand
from rarefy.runtime.cuda.queue import DeviceArray, Queue
from rarefy.runtime.cuda.steps import Buffers, Runnable
from rarefy.runtime.dispatch import Dispatcher
from rarefy.runtime.operand import Operand
from rarefy.runtime.plans import Plans
from rarefy.runtime.results import level_names
from rarefy.runtime.steps import TooManyEntries

_BINDINGS = 512  # that one program remembers


class GridDispatcher:
    """Shares the templates' machinery with the CPU's dispatcher, but has a target of its own."""

    def __init__(self, plain: Dispatcher) -> None:
        given = plain.settings.target
        target = given if isinstance(given, GridTarget) else GridTarget()
        settings = plain.settings._replace(threads=1, vector_width=None, bound=(), target=target)
        self._templates = Dispatcher(plain.program, plain.request, settings)
        self._bindings: dict[tuple[Any, ...], Binding] = {}

    def bind(
        self,
        queue: Queue,
        operands: Sequence[Operand],
        sizes: dict[str, int],
        offsets: Sequence[int],
    ) -> Binding:
        key = (queue.card, *[operand.signature for operand in operands], *offsets, *sizes.items())
        if (binding := self._bindings.get(key)) is None:
            if len(self._bindings) >= _BINDINGS:
                self._bindings.clear()
            job = self._templates.job(sizes, offsets)
            binding = self._bindings[key] = Binding(self._templates, job, operands)
        return binding


@lru_cache(maxsize=512)
def on_grids(plain: Dispatcher) -> GridDispatcher:
    return GridDispatcher(plain)


@lru_cache(maxsize=1024)
def _steps(plans: Plans, cell: Cell, options: Options) -> tuple[GridStep, ...]:
    return pipeline.plan_grids(plans.template, plans.inputs, cell, options)


class Binding:
    def __init__(self, templates: Dispatcher, job: Job, operands: Sequence[Operand]) -> None:
        self._templates, self._job = templates, job
        self._plans, self.problem = plans, problem = templates.instantiate(job, operands)
        numbers, template, target = problem.numbers, plans.template, job.options.target
        divisible = [(s, block) for block in template.blocks for s in template.sized]
        divisible += [(s, lanes) for lanes in (2, 4) for s in template.widths]
        self._cell = Cell(
            tuple(rounded(numbers[symbol]) for symbol in template.sized),
            tuple(operand.counts for operand in operands),
            tuple((symbol, block) for symbol, block in divisible if not numbers[symbol] % block),
            widths=tuple((s, numbers[s]) for s in template.widths if numbers[s] <= target.widest),
        )
        self._options, self._twins = job.options, plans.twins(self._cell).pairs
        if any(o.values.address % ALIGNMENT for o in operands if isinstance(o, DeviceOperand)):
            assert isinstance(target, GridTarget)
            self._options = job.options._replace(target=replace(target, load_bytes=1))
        self._sparse = [
            n
            for n, operand in enumerate(operands)
            if not all(level.kind.full for level in operand.storage.format.levels)
        ]
        arrays = zip(plans.inputs, (a for o in operands for a in o.arrays), strict=True)
        self._on_host = frozenset(name for name, a in arrays if not isinstance(a, DeviceArray))
        self._fitted: dict[Any, list[tuple[Runnable, list[str]]]] = {}
        self._others: dict[Any, Binding] = {}  # for other answers, and for refuted guesses
        self.is_plain, self._output = plans.is_plain, problem.outputs[-1]

    def steps(self, queue: Queue, operands: Sequence[Operand]) -> tuple[GridStep, ...]:
        """What a call would run."""
        arrays = [array for operand in operands for array in operand.arrays]
        return self._planned(self._facts(queue, arrays, operands))

    def array(self, queue: Queue, operands: Sequence[Operand]) -> DeviceArray:
        """The result's elements, if `is_plain`."""
        binding, _, buffers = self._compute(queue, operands, False)
        values: DeviceArray = buffers[binding._plans.result]
        return values

    def run(
        self, queue: Queue, operands: Sequence[Operand], in_place: bool = False
    ) -> list[Storage]:
        """The updated operands, and last the result. Only `in_place` may it write into theirs."""
        binding, steps, buffers = self._compute(queue, operands, in_place)
        storages, problem = [], binding.problem
        for output in problem.outputs:
            gap = output.fill
            fill = gap.value if isinstance(gap, Const) else evaluate(gap, buffers, problem.numbers)
            step = next(step for step, _ in steps if step.nest.target.tensor == output.tensor)
            storages.append(_collected(queue, output, step, buffers, fill))
        return storages

    def _facts(self, queue: Queue, arrays: list[Any], operands: Sequence[Operand]) -> Any:
        """What the plan knows of the data, besides its cell."""
        twins = tuple(
            [
                pair
                for pair, buffers in self._twins.items()
                if all(patterns.same_buffer(queue, arrays[a], arrays[b]) for a, b in buffers)
            ]
        )
        return twins, *[patterns.segments(queue, operands[n].storage) for n in self._sparse]

    def _planned(self, facts: Any) -> tuple[GridStep, ...]:
        twins, *sampled = facts
        segments = dict(zip(self._sparse, sampled, strict=True))
        each = tuple(segments.get(n, ()) for n in range(len(self._cell.counts)))
        return _steps(self._plans, self._cell._replace(twins=twins, segments=each), self._options)

    def _fit(self, queue: Queue, facts: Any) -> list[tuple[Runnable, list[str]]]:
        """Each step, with the tensors that no later one reads."""
        steps, problem = self._planned(facts), self.problem
        made = [Runnable(queue.card, step, problem.numbers, self._on_host) for step in steps]
        kept, last = {output.tensor for output in problem.outputs}, dict[Any, int]()
        for n, step in enumerate(steps):
            read = {getattr(node, "tensor", None) for node in walk(step.nest.body)}
            last |= dict.fromkeys({*read, step.nest.over}, n)
        large = [s.nest.target.tensor for s in steps if s.nest.target.axes]
        return [
            (step, [buffer_name(t, "values") for t in large if last.get(t) == n and t not in kept])
            for n, step in enumerate(made)
        ]

    def _compute(
        self, queue: Queue, operands: Sequence[Operand], in_place: bool
    ) -> tuple[Binding, list[tuple[Runnable, list[str]]], Buffers]:
        plans, problem = self._plans, self.problem
        arrays = [array for operand in operands for array in operand.arrays]
        if problem.conditions and (answers := plans.answers(arrays, problem)) != plans.expected:
            return self._other(answers, self._job, operands)._compute(queue, operands, in_place)
        if (steps := self._fitted.get(facts := self._facts(queue, arrays, operands))) is None:
            steps = self._fitted[facts] = self._fit(queue, facts)
        buffers: Buffers = dict(zip(plans.inputs, arrays, strict=True))
        for expr, dtype in problem.narrowed:
            check_fits(evaluate(expr, buffers, problem.numbers), dtype)
        if self._output.updates and (over := steps[-1][0].nest.over):
            old = buffer_name(over, "values")
            if old in buffers and not (in_place and self._may_overwrite(buffers, old, operands)):
                buffers[old] = queue.copy(buffers[old])
        try:
            for step, finished in steps:
                step(queue, buffers)
                if step.values in plans.tested and queue.read(buffers[step.values])[0]:
                    if check := problem.checks.get(step.values):
                        raise range_error(check, buffers, problem.numbers, problem.labels)
                    guess = problem.guards[step.values]
                    job = self._job._replace(refuted=self._job.refuted | {guess})
                    break
                for name in finished:
                    del buffers[name]
            else:
                return self, steps, buffers
        except TooManyEntries:
            guess, job = None, self._job._replace(options=self._job.options._replace(wide=True))
        # The format must not depend on the data, so it stays as first chosen.
        job = job._replace(request=job.request._replace(format=self._output.format))
        return self._other(guess, job, operands)._compute(queue, operands, in_place)

    def _other(self, key: Any, job: Job, operands: Sequence[Operand]) -> Binding:
        if key not in self._others:
            self._others[key] = Binding(self._templates, job, operands)
        return self._others[key]

    def _may_overwrite(self, buffers: Buffers, old: str, operands: Sequence[Operand]) -> bool:
        own, gap = buffers[old], self._output.fill
        others = (a for name, a in buffers.items() if name != old and isinstance(a, DeviceArray))
        if any(
            a.address < own.address + own.nbytes and own.address < a.address + a.nbytes
            for a in others
        ):
            return False
        return isinstance(gap, Const) and same_gaps(
            operands[self._plans.operand_of(old)].storage, gap.value
        )


def _collected(
    queue: Queue, output: Output, step: Runnable, buffers: Buffers, fill: Any
) -> Storage:
    """The buffers in the format that was asked for."""
    format, levels, nest = output.format, [], step.nest
    names, values = level_names(output.tensor, len(format.levels))
    for level, axis, (pos, crd) in zip(format.levels, nest.result.axes, names, strict=True):
        positions, coordinates = buffers.get(pos), buffers.get(crd)
        if level.kind is not axis.level.kind and level.kind != axis.level.kind:
            if positions is None or not isinstance(level.kind, LooseCompressed):
                raise KindError(f"a result with a {level.kind} level cannot be built on a GPU")
            built, positions = positions, queue.empty(2 * len(positions) - 2, positions.dtype)
            queue.run(routines.pair_up, len(positions), positions, built)
        if format.pos_width or format.crd_width:
            positions = _at_width(queue, positions, format.pos_width, "position")
            coordinates = _at_width(queue, coordinates, format.crd_width, "coordinate")
        levels.append(LevelBuffers(positions, coordinates))
    return Storage(format, output.shape, tuple(levels), buffers[values], fill)


def _at_width(queue: Queue, buffer: Any, width: int | None, what: str) -> Any:
    if buffer is None or buffer.dtype.itemsize * 8 in ((width,) if width else (32, 64)):
        return buffer
    largest = queue.full(1, np.int64(0))
    queue.run(routines.find_largest, len(buffer), largest, buffer)
    narrowed: Any = at_width(queue.read(largest).astype(np.uint64), width, what)  # or an error
    return queue.copy(buffer, narrowed.dtype)
