"""A kernel's machine code for operands of one signature, and how its result is handed back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from rarefy.base.dtypes import Array
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.schedule.twins import Pair
from rarefy.core import operands
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense
from rarefy.formats.storage import dense_view
from rarefy.runtime.program import Executable, GuardFailed, Planned, plan_program
from rarefy.runtime.steps import TooManyEntries


class Job(NamedTuple):
    """All that a plan needs, besides the operands."""

    program: syntax.Program
    operands: tuple[str, ...]
    sizes: dict[str, int]
    offsets: dict[str, int]
    request: Request
    options: Options
    guarded: bool = True
    compares: bool = True

    def plan(self, given: Mapping[str, Any]) -> Planned:
        taken = {name: operands.take(name, given[name]).operand() for name in self.operands}
        return plan_program(
            self.program,
            taken,
            self.sizes,
            self.offsets,
            self.request,
            self.options,
            self.guarded,
            self.compares,
        )


class Binding:
    def __init__(self, job: Job, given: Mapping[str, Any]) -> None:
        self._job, self._executable = job, Executable(job.plan(given))
        self._outputs = self._executable.problem.outputs
        self._result = result = self._outputs[-1]
        self._values, self._dense = self._executable.collectors[-1].values, is_dense(result.format)
        in_order = [level.dim for level in result.format.levels] == list(range(len(result.shape)))
        self._plain = self._dense and in_order and len(self._outputs) == 1 and not result.updates
        self.shortcut = (
            self._executable.shortcut(result.shape) if self._plain and result.shape else None
        )
        self._fallbacks: dict[type, Binding] = {}
        self._by_twins: dict[tuple[Pair, ...], Binding] = {}

    def run(self, arrays: list[Array], given: Mapping[str, Any]) -> Any:
        twins = self._executable.twins
        if not twins.pairs or (found := twins.among(arrays)) == twins.found:
            return self._run(arrays, given)
        if found not in self._by_twins:
            self._by_twins[found] = Binding(self._job, given)
        return self._by_twins[found]._run(arrays, given)

    def _run(self, arrays: list[Array], given: Mapping[str, Any]) -> Any:
        old = self._executable.overwritten
        if old is not None and not operands.may_overwrite(given[self._result.name], arrays, old):
            arrays = [*arrays[:old], arrays[old].copy(), *arrays[old + 1 :]]
        try:
            buffers = self._executable.run(arrays)
        except (GuardFailed, TooManyEntries) as reason:
            return self._fallback(type(reason), given).run(arrays, given)
        if self._plain and len(self._result.shape) == 1:
            return buffers[self._values]
        if self._plain:
            return buffers[self._values].reshape(self._result.shape)[()]
        storages = self._executable.outputs(buffers)
        for output, storage in zip(self._outputs, storages, strict=True):
            if output.updates:
                operands.update(given[output.name], storage)
        if self._result.updates:
            return given[self._result.name]
        return dense_view(storages[-1])[()] if self._dense else Tensor._wrap(storages[-1])

    def _fallback(self, reason: type, given: Mapping[str, Any]) -> Binding:
        if reason not in self._fallbacks:
            # The format must not depend on the data, so it stays as first chosen.
            job = self._job._replace(request=self._job.request._replace(format=self._result.format))
            if reason is GuardFailed:
                job = job._replace(guarded=False)
            else:
                job = job._replace(options=job.options._replace(wide=True))
            self._fallbacks[reason] = Binding(job, given)
        return self._fallbacks[reason]
