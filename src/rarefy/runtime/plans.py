"""Chooses how much of a call's data its plan may know, by how much work there is to repay that.

A small job gets the template's one plan for nominal sizes, and only its threads and its sinks
are fitted to the call's cell. A job on which that plan would waste time gets one for its own cell,
with samples of its operands. Which it is follows from the operands alone. What has run before
decides just two things, which change no bit: when widths are compiled in, and when the best code
is made.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any

from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra.elaborate import operand_tensor
from rarefy.compiler.algebra.evaluate import evaluate
from rarefy.compiler.algebra.expr import Scalar, walk
from rarefy.compiler.algebra.problem import Problem, buffer_name, tensor_of
from rarefy.compiler.cells import ORDINARY, TOY, Cell, nominal
from rarefy.compiler.rewrite.twins import merged_pairs
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.templates import Template
from rarefy.formats.format import is_dense
from rarefy.runtime import entry, jit, pool, store
from rarefy.runtime.codegen import Tier
from rarefy.runtime.executable import Compilation, Executable, linked
from rarefy.runtime.operand import Operand
from rarefy.runtime.sampling import SAMPLED_FROM
from rarefy.runtime.steps import Runnable
from rarefy.runtime.tiering import Best, Plan, Work
from rarefy.runtime.twins import Twins

if TYPE_CHECKING:
    from rarefy.compiler.schedule.steps import Step

Widths = tuple[tuple[str, int], ...]
_CELLS = 256  # that one template remembers


class Needs(Enum):
    """What else a plan must know, and why."""

    SAMPLES = "the job is large enough to repay a plan of its own"
    HEAVIEST = "a sum into memory may be long"


class Plans:
    """All the plans of one template. `name` is its program's, for the log."""

    def __init__(
        self, name: str, template: Template, key: str, inputs: dict[str, DType], options: Options
    ) -> None:
        self.template, self.inputs, self.options, self._name = template, inputs, options, name
        self._key = store.key_of(key, jit.fingerprint())
        self._cells: dict[Any, Executable | Needs] = {}
        self._plans: dict[Any, Plan] = {}
        self._searches: dict[Cell, Any] = {}
        self._trees: dict[tuple[Cell, Cell], tuple[Step, ...]] = {}
        self._roles: dict[Executable, list[tuple[Runnable, bool, int | None]]] = {}
        self._work: dict[Any, Work] = {}
        self._widths: dict[Widths, bool] = {}
        self._twins: dict[tuple[bool, ...], Twins] = {}
        problem, output = template.problem, template.problem.outputs[-1]
        self.result, self.tested = (
            buffer_name(output.tensor, "values"),
            {*problem.guards, *problem.checks},
        )
        in_order = [level.dim for level in output.format.levels] == list(range(len(output.shape)))
        alone = len(problem.outputs) == 1 and not output.updates
        self.is_plain = alone and in_order and is_dense(output.format)
        self.expected = tuple(answer for _, answer in problem.conditions)
        asked = (node for condition, _ in problem.conditions for node in walk(condition))
        self._asked = [[*inputs].index(n.buffer) for n in asked if isinstance(n, Scalar)]
        self._answered: tuple[Any, tuple[bool, ...]] = None, ()

    def problem_for(self, inputs: list[int], operands: Sequence[Operand]) -> Problem | None:
        """The problem of a call, if its shapes and its scalars meet the template's conditions."""
        if (values := self.template.formulas.evaluate(inputs)) is None:
            return None
        problem = self.template.at(values)
        if not self.expected:
            return problem
        arrays = [array for operand in operands for array in operand.arrays]
        return problem if self.answers(arrays, problem) == self.expected else None

    def answers(self, arrays: list[Array], problem: Problem) -> tuple[bool, ...]:
        """How the template's conditions come out for these operands' scalars."""
        # NumPy is slow on single numbers, and a loop mostly repeats them.
        key, (last, answers) = [arrays[n].tobytes() for n in self._asked], self._answered
        if key != last:
            buffers = dict(zip(self.inputs, arrays, strict=False))
            answers = tuple(
                bool(evaluate(c, buffers, problem.numbers)) for c, _ in problem.conditions
            )
            self._answered = key, answers
        return answers

    def twins(self, cell: Cell) -> Twins:
        """The operands that are large enough to be worth comparing."""
        least = self.options.target.compared_from
        large = tuple([_entries(counts) >= least for counts in cell.counts])
        if large not in self._twins:
            tensors = {operand_tensor(n) for n, is_large in enumerate(large) if is_large}
            pairs = merged_pairs(self.template.problem.assignments, tensors)
            self._twins[large] = Twins(pairs, list(self.inputs))
        return self._twins[large]

    def roles(self, executable: Executable) -> list[tuple[Runnable, bool, int | None]]:
        """Each step, whether bound operands decide it, and the operand that it only guards."""
        if (roles := self._roles.get(executable)) is None:
            facts = self._invariant(executable), self._guarded(executable)
            roles = list(zip(executable.steps, *facts, strict=True))
            _remember(self._roles, executable, roles)
        return roles

    def _invariant(self, executable: Executable) -> list[bool]:
        if not self.options.bound:
            return [False] * len(executable.steps)
        bound = {name for name in self.inputs if tensor_of(name) in self.options.bound}
        return executable.invariant(bound, {o.tensor for o in self.template.problem.outputs})

    def _guarded(self, executable: Executable) -> list[int | None]:
        """For each step that only serves a guard on one operand, that operand's position."""
        owners: list[int | None] = [None] * len(executable.steps)
        guards, wanted = self.template.problem.guards, set[str]()
        if not guards:
            return owners
        outputs = {output.tensor for output in self.template.problem.outputs}
        for step in reversed(executable.record):  # what the results need, guards aside
            if step.tensor in outputs or not wanted.isdisjoint(step.lowered.makes):
                wanted |= step.lowered.reads
                outputs.add(step.tensor)
        for position, tensor in enumerate(dict.fromkeys(map(tensor_of, self.inputs))):
            own = {name for name in self.inputs if tensor_of(name) == tensor}
            for n, invariant in enumerate(executable.invariant(own, outputs)):
                owners[n] = position if invariant else owners[n]
        return owners

    def operand_of(self, buffer: str) -> int:
        """The position of the operand that has this buffer."""
        return list(dict.fromkeys(map(tensor_of, self.inputs))).index(tensor_of(buffer))

    def needs(self, cell: Cell, widths: Widths) -> Needs | None:
        found = self._found(cell, None, self._steady(widths))
        return found if isinstance(found, Needs) else None

    def plan(self, cell: Cell, widths: Widths, needs: Needs | None) -> Plan:
        """`cell` has all that it `needs`."""
        if (plan := self._plans.get((cell, widths))) is None:
            executable = self._found(cell, needs, self._steady(widths))
            assert isinstance(executable, Executable)
            if widths not in self._work:
                _remember(self._work, widths, Work())
            work = self._work.get(widths) or Work()
            plan = Plan(
                executable, self._best(cell, widths, needs, executable), work, self.options.target
            )
            _remember(self._plans, (cell, widths), plan)
        return plan

    def _steady(self, widths: Widths) -> Widths:
        """The widths, if they are likely to come again. Code for them is also quicker to compile.

        A model has a few round ones. Those that keep changing, like a sentence's length, are not.
        """
        if (steady := self._widths.get(widths)) is None:
            is_round = all(n <= 4 or n.bit_count() == 1 or not n % 16 for _, n in widths)
            few = len(self._widths) < self.options.target.steady_widths and all(
                self._widths.values()
            )
            _remember(self._widths, widths, steady := few and is_round)
        return widths if steady else ()

    def steps(self, cell: Cell, needs: Needs | None) -> tuple[Step, ...] | Needs:
        from rarefy.compiler import pipeline
        from rarefy.compiler.schedule.splitting import has_long_product
        from rarefy.compiler.schedule.sums import may_drift

        target, largest = self.options.target, max(map(_entries, cell.counts), default=0)
        long = not self._is_toy(cell) and has_long_product(self.template.problem.assignments)
        if needs is None and (long or largest > target.small_operand):
            return Needs.SAMPLES
        guess = nominal(self.template, cell, TOY if self._is_toy(cell) else ORDINARY)
        guess = cell if needs is Needs.SAMPLES else guess
        recall = partial(self._recall, guess is cell)
        # Samples that show nothing lead to the plan that was made without them.
        blank = not any(any(level) for operand in cell.segments for level in operand)
        known = guess, cell._replace(segments=()) if blank else cell
        if (steps := self._trees.get(known)) is None:
            steps = pipeline.plan(self.template, self.inputs, guess, cell, self.options, recall)
            _remember(self._trees, known, steps)
        if needs is not None:
            return steps
        data = sum(map(_entries, cell.counts)) + steps[-1].entries
        # With the loop order given, another search has little to gain unless the plan is wasteful.
        small = math.inf if self.options.order else target.small_job
        enough = max(target.trifling_job, min(small, target.work_per_entry * data))
        if any(step.cost > enough for step in steps):
            return Needs.SAMPLES
        drifting = largest > SAMPLED_FROM and any(may_drift(step.nest) for step in steps)
        return Needs.HEAVIEST if drifting else steps

    def _tiers(self, steps: Sequence[Step], cell: Cell) -> list[Tier]:
        """A lone step is never quick, unless it is a toy: a loop would soon have to replace it."""
        target, most = self.options.target, max(step.cost for step in steps)
        slight = [step.cost <= target.trifling_job for step in steps]
        if not self._is_toy(cell) and len(steps) < 3:
            slight = [step.cost < min(most, target.trifling_job) for step in steps]
        long = target.specialise_from / target.tier_gain
        return [
            Tier.QUICK if quick else Tier.BEST if step.cost > long else Tier.FAIR
            for step, quick in zip(steps, slight, strict=True)
        ]

    def _is_toy(self, cell: Cell) -> bool:
        side = self.options.target.toy_side
        return max(cell.sizes, default=0) <= side and all(
            _entries(c) <= side**2 for c in cell.counts
        )

    def _recall(self, own: bool, guess: Cell, search: Callable[[], Any]) -> Any:
        if (found := self._searches.get(guess)) is None:
            sizes = "its own sizes" if own else "nominal sizes"
            key, what = store.key_of(self._key, "search", guess), f"search for {self._name}"
            found = store.recalled(key, what, search, f", at {sizes}")
            _remember(self._searches, guess, found)
        return found

    def _found(self, cell: Cell, needs: Needs | None, widths: Widths) -> Executable | Needs:
        if (found := self._cells.get(known := (cell, needs, widths))) is not None:
            return found
        if (found := self._stored(key := store.key_of(self._key, *known))) is None:
            why = needs.value if needs else f"it is new at about {cell.sizes}"
            with store.timed(f"plan for {self._name}", f", as {why}"):
                found = self._made(key, cell, needs, widths)
        _remember(self._cells, known, found)
        return found

    def _made(
        self, key: str, cell: Cell, needs: Needs | None, widths: Widths
    ) -> Executable | Needs:
        # Other cores compile these during the search. A toy's steps seldom need the pool.
        entry.ENTRY.start()
        if not self._is_toy(cell):
            pool.ROUTINES.start()
        if isinstance(steps := self.steps(cell, needs), Needs):
            store.save(key, steps)
            return steps
        if sum(step.cost for step in steps) > self.options.target.least_call:
            steps = self._specialised(steps, cell, needs, widths)
        started = Compilation(steps, self._tiers(steps, cell))
        store.save(key, started.record)  # while LLVM is at work
        return started.result()

    def _specialised(
        self, steps: tuple[Step, ...], cell: Cell, needs: Needs | None, widths: Widths
    ) -> tuple[Step, ...]:
        from rarefy.compiler import pipeline

        if needs is Needs.SAMPLES or not widths:  # a plan of its own has them already
            return steps
        return pipeline.specialised(
            self.template, steps, cell._replace(widths=widths), self.options
        )

    def _best(self, cell: Cell, widths: Widths, needs: Needs | None, first: Executable) -> Best:
        given = {symbol for step in first.record for symbol in step.lowered.signature.numbers}
        narrowest = min((max(n, 1) for symbol, n in widths if symbol in given), default=math.inf)
        # Steps so brief that they got quick code would never repay more than fair code.
        tier = Tier.FAIR if first.tier is Tier.QUICK else Tier.BEST

        def key() -> str:
            return store.key_of(self._key, cell, needs, widths, "best")

        def start() -> Compilation:
            why = ", as it has run long enough to repay the best code"
            with store.timed(f"plan for {self._name}", why):
                steps = self.steps(cell, needs)
                assert not isinstance(steps, Needs)
                steps = self._specialised(steps, cell, needs, widths)
                started = Compilation(steps, [tier] * len(steps))
            store.save(key(), started.record)  # its code follows, even if no call comes for it
            return started

        return Best(lambda: self._stored(key()), start, narrowest)

    def _stored(self, key: str) -> Any:
        """None also for a plan whose machine code has left the disk."""
        record = store.load(key, f"plan for {self._name}")
        return linked(record) if isinstance(record, tuple) else record


def completed(cell: Cell, needs: Needs, widths: Widths, operands: Sequence[Operand]) -> Cell:
    if needs is Needs.HEAVIEST:
        return cell._replace(segments=tuple([operand.heaviest for operand in operands]))
    return cell._replace(segments=tuple([operand.segments for operand in operands]), widths=widths)


def _entries(counts: tuple[int, ...]) -> int:
    return counts[-1] if counts else 1


def _remember(known: dict[Any, Any], key: Any, value: Any) -> None:
    if len(known) >= _CELLS:
        known.clear()
    known[key] = value
