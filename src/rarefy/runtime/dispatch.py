"""Finds a program's machine code for the operands of each call. It takes and gives `Storage`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.expr import Const
from rarefy.compiler.algebra.problem import Guess
from rarefy.compiler.rewrite.twins import Pair
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.target import Target
from rarefy.formats.format import identity, is_dense
from rarefy.formats.storage import Storage, same_gaps
from rarefy.runtime import host
from rarefy.runtime.operand import Operand
from rarefy.runtime.program import Executable, GuardFailed, Planned, plan_program
from rarefy.runtime.steps import TooManyEntries

_BINDINGS = 64  # that one program remembers


class Settings(NamedTuple):
    """What a user may say in place of the planner."""

    threads: int
    order: tuple[str, ...] | None = None
    vector_width: int | None = None
    reassociate: bool = True
    # For tests: a machine other than this one, and rules to apply whatever their price.
    target: Target | None = None
    forced: frozenset[str] = frozenset()


class Dispatcher:
    """Operands are listed in the order of `names.operands`, and offsets in that of their names."""

    def __init__(self, program: syntax.Program, request: Request, settings: Settings) -> None:
        self.program, self.request, self.settings = program, request, settings
        self.names = syntax.names(program)
        self.bindings: dict[tuple[Any, ...], Binding] = {}

    def __call__(
        self, operands: Sequence[Operand], sizes: dict[str, int], offsets: Sequence[int] = ()
    ) -> list[Storage]:
        """The new contents of each updated operand, and last the result."""
        return self.bind(operands, sizes, offsets).run(operands)

    def bind(
        self, operands: Sequence[Operand], sizes: dict[str, int], offsets: Sequence[int]
    ) -> Binding:
        key = (*[operand.signature for operand in operands], *offsets, *sizes.items())
        if (binding := self.bindings.get(key)) is None:
            binding = self.remember(key, Binding(self.job(sizes, offsets), operands))
        return binding

    def remember(self, key: tuple[Any, ...], binding: Binding) -> Binding:
        if len(self.bindings) >= _BINDINGS:
            self.bindings.clear()
        self.bindings[key] = binding
        return binding

    def job(self, sizes: dict[str, int], offsets: Sequence[int]) -> Job:
        threads, order, width, reassociate, target, forced = self.settings
        options = Options(target or host.target(threads), width, order, reassociate, False, forced)
        named = dict(zip(self.names.offsets, offsets, strict=True))
        return Job(self.program, self.names.operands, sizes, named, self.request, options)


def dispatcher(program: syntax.Program, request: Request, settings: Settings) -> Dispatcher:
    """The one dispatcher of equal programs, so that they share what it has found."""
    return _dispatcher(program, request, request.format and identity(request.format), settings)


@lru_cache(maxsize=512)
def _dispatcher(
    program: syntax.Program, request: Request, format_key: object, settings: Settings
) -> Dispatcher:
    return Dispatcher(program, request, settings)


class Job(NamedTuple):
    """All that a plan needs, besides the operands."""

    program: syntax.Program
    operands: tuple[str, ...]
    sizes: dict[str, int]
    offsets: dict[str, int]
    request: Request
    options: Options
    refuted: frozenset[Guess] = frozenset()
    compares: bool = True

    def plan(self, operands: Sequence[Operand]) -> Planned:
        return plan_program(
            self.program,
            dict(zip(self.operands, operands, strict=True)),
            self.sizes,
            self.offsets,
            self.request,
            self.options,
            self.refuted,
            self.compares,
        )


class Binding:
    """The machine code for operands of one signature."""

    def __init__(self, job: Job, operands: Sequence[Operand]) -> None:
        self._job, self._executable = job, Executable(job.plan(operands))
        self.outputs = self._executable.problem.outputs
        self._result = result = self.outputs[-1]
        in_order = [level.dim for level in result.format.levels] == list(range(len(result.shape)))
        plain = is_dense(result.format) and in_order and len(self.outputs) == 1
        plain = plain and bool(result.shape) and not result.updates
        self.shortcut = self._executable.shortcut(result.shape) if plain else None
        self._fallbacks: dict[Guess | None, Binding] = {}
        self._by_answers: dict[tuple[bool, ...], Binding] = {}
        self._by_twins: dict[tuple[Pair, ...], Binding] = {}

    def run(self, operands: Sequence[Operand], in_place: bool = False) -> list[Storage]:
        """Only `in_place` may an update write into its target's own values."""
        arrays = [array for operand in operands for array in operand.arrays]
        expected = self._executable.expected
        if expected and (answers := self._executable.answers(arrays)) != expected:
            if answers not in self._by_answers:
                self._by_answers[answers] = Binding(self._job, operands)
            return self._by_answers[answers].run(operands, in_place)
        twins = self._executable.twins
        if not twins.pairs or (found := twins.among(arrays)) == twins.found:
            return self._run(arrays, operands, in_place)
        if found not in self._by_twins:
            self._by_twins[found] = Binding(self._job, operands)
        return self._by_twins[found]._run(arrays, operands, in_place)

    def _run(
        self, arrays: list[Array], operands: Sequence[Operand], in_place: bool
    ) -> list[Storage]:
        old = self._executable.overwritten
        if old is not None and not (
            in_place and _is_unshared(arrays, old) and self._keeps_fill(operands)
        ):
            arrays[old] = arrays[old].copy()
        try:
            return self._executable.outputs(self._executable.run(arrays))
        except GuardFailed as failure:
            return self._fallback(failure.guess, operands).run(operands, in_place)
        except TooManyEntries:
            return self._fallback(None, operands).run(operands, in_place)

    def _keeps_fill(self, operands: Sequence[Operand]) -> bool:
        """Views of a tensor share its values, and would see new entries beside the old fill."""
        gap, target = self._result.fill, operands[self._job.operands.index(self._result.name)]
        return isinstance(gap, Const) and same_gaps(target.storage, gap.value)

    def _fallback(self, refuted: Guess | None, operands: Sequence[Operand]) -> Binding:
        """The plan without that guess, or if none was wrong, with wider positions."""
        if refuted not in self._fallbacks:
            # The format must not depend on the data, so it stays as first chosen.
            job = self._job._replace(request=self._job.request._replace(format=self._result.format))
            if refuted:
                job = job._replace(refuted=job.refuted | {refuted})
            else:
                job = job._replace(options=job.options._replace(wide=True))
            self._fallbacks[refuted] = Binding(job, operands)
        return self._fallbacks[refuted]


def _is_unshared(arrays: list[Array], own: int) -> bool:
    values = arrays[own]
    return values.flags.writeable and not any(
        np.may_share_memory(values, other) for n, other in enumerate(arrays) if n != own
    )
