"""Runs stages as autograd functions. A backward pass is more stages, so it has one too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.expr import Const
from rarefy.compiler.notation.stages import Stage, refs
from rarefy.core.kernels import Kernel, build
from rarefy.formats.format import Format
from rarefy.torch._gradients import gradient, needs_result
from rarefy.torch._variables import Variable, numpy_type, torch, without_fill

_gradient = lru_cache(maxsize=1024)(gradient)
_needs_result = lru_cache(maxsize=1024)(needs_result)
_DENSE = Format("dense")


@dataclass(frozen=True, slots=True)
class Settings:
    """The arguments of `build`."""

    format: Format | None = None
    dtype: Any = None
    prune: bool = False
    threads: int | None = None
    order: tuple[str, ...] | None = None
    vector_width: int | None = None
    reassociate: bool = True


def run(stage: Stage, operands: Mapping[str, Any], settings: Settings) -> Variable:
    """Operands that are not a `Variable` are constants."""
    given = {name: operands[name] for name in _facts(stage).operands}
    call = _Call(stage, given, settings)
    variables = [given[name] for name in call.variables]
    origins = [variable.origin for variable in variables]
    data = _Step.apply(call, origins, *(variable.data for variable in variables))
    return Variable(data, call.result_pattern)


@dataclass(frozen=True, slots=True)
class _Facts:
    operands: tuple[str, ...]
    sizes: dict[str, int]
    has_scalars: bool
    has_complex: bool


@lru_cache(maxsize=1024)
def _facts(stage: Stage) -> _Facts:
    nodes = list(syntax.walk(stage.body))
    return _Facts(
        stage.operands,
        stage.sizes,
        any(refs(node) and not syntax.free_indices(node) for node in nodes),
        any(
            isinstance(getattr(node, "value", None), complex)
            or getattr(node, "function", "").startswith("complex")
            for node in nodes
        ),
    )


@lru_cache(maxsize=1024)
def _kernel(stage: Stage, settings: Settings) -> Kernel:
    return build(
        stage.program,
        format=settings.format,
        dtype=settings.dtype,
        prune=settings.prune,
        threads=settings.threads,
        order=stage.loop_order(settings.order),
        vector_width=settings.vector_width,
        reassociate=settings.reassociate,
    )


class _Call:
    """One run of a stage. It keeps no PyTorch tensor: autograd saves and frees those."""

    def __init__(self, stage: Stage, operands: dict[str, Any], settings: Settings) -> None:
        self.stage, self.settings = stage, settings
        variables = {n: v for n, v in operands.items() if isinstance(v, Variable)}
        self.variables = {name: variable.pattern for name, variable in variables.items()}
        self.constants = {n: v for n, v in operands.items() if n not in variables}
        self.result_pattern: Any = None
        self.tracked = torch.is_grad_enabled() and any(
            variable.data.requires_grad for variable in variables.values()
        )

    def _variables(self, data: tuple[Any, ...]) -> dict[str, Variable]:
        return dict(zip(self.variables, map(Variable, data, self.variables.values()), strict=True))

    def forward(self, data: tuple[Any, ...]) -> Any:
        kernel, facts = _kernel(self.stage, self.settings), _facts(self.stage)
        operands = self.constants | {n: v.tensor() for n, v in self._variables(data).items()}
        result = Variable.of(kernel(facts.sizes, **operands))
        self.result_pattern = result.pattern
        if self.tracked and result.pattern and facts.has_scalars:
            self._check_gaps(kernel, operands, data)
        return result.data

    def _check_gaps(self, kernel: Kernel, operands: dict[str, Any], data: tuple[Any, ...]) -> None:
        """Only stored values carry a gradient, so the fill value must not need one."""
        nodes = (n for n in syntax.walk(self.stage.body) if not syntax.free_indices(n))
        scalars = {ref.name for node in nodes for ref in refs(node)}
        pairs = zip(self.variables, data, strict=True)
        if learned := [name for name, values in pairs if values.requires_grad and name in scalars]:
            planned = kernel._planned(_facts(self.stage).sizes, operands)
            if not isinstance(planned.problem.outputs[-1].fill, Const):
                raise InvalidError(
                    f"the gaps of the sparse {self.stage.name} hold a value that depends on "
                    f"{learned[0]}, and a gap has no gradient; keep to the entries with "
                    "where(stored(...), ..., 0)"
                )

    def backward(
        self, saved: tuple[Any, ...], incoming: Any, wanted: tuple[bool, ...]
    ) -> list[Any]:
        variables = self._variables(saved[:-1])
        has_complex = (
            _facts(self.stage).has_complex
            or any(data.is_complex() for data in saved)
            or any(map(np.iscomplexobj, self.constants.values()))
        )
        known = self.constants | variables
        known[self.stage.name] = Variable(saved[-1], self.result_pattern)
        outer = Variable(incoming, without_fill(self.result_pattern))
        return [
            self._gradient(name, known, outer, has_complex) if needed else None
            for name, needed in zip(variables, wanted, strict=True)
        ]

    def _gradient(
        self, name: str, known: dict[str, Any], outer: Variable, has_complex: bool
    ) -> Any:
        operand = known[name]
        found = _gradient(self.stage, name, operand.shape, bool(operand.pattern), has_complex)
        if found is None:
            return torch.zeros_like(operand.data)
        windows = {window: np.ones(length, bool) for window, length in found.windows.items()}
        settings = replace(
            self.settings,
            format=operand.pattern.format if operand.pattern else _DENSE,
            dtype=numpy_type(operand.data.dtype),
            prune=False,
            order=None,
        )
        known = known | windows | {found.incoming: outer}
        with torch.no_grad():
            for stage in found.earlier:
                format = _earlier_format(stage, self.stage, outer)
                known[stage.name] = run(stage, known, replace(settings, format=format, dtype=None))
        return run(found.stage, known, settings).data


def _earlier_format(stage: Stage, forward: Stage, result: Variable) -> Format:
    """Dense only where that is no larger than the result."""
    fits = not result.pattern and set(stage.indices) <= set(forward.indices)
    return Format("dense" if fits or not stage.indices else "csf")


class _Step(torch.autograd.Function):  # type: ignore[misc, name-defined]
    @staticmethod
    def forward(context: Any, call: _Call, origins: list[Any], *data: Any) -> Any:
        result = call.forward(data)
        context.call = call
        # A result that no gradient reads is not saved, and so may be changed in place.
        kept = result if call.tracked and _needs_result(call.stage) else result.new_empty(0)
        # The origins are saved only so that a change to one in place is noticed.
        context.save_for_backward(*data, kept, *origins)
        return result

    @staticmethod
    def backward(context: Any, incoming: Any) -> tuple[Any, ...]:
        wanted = context.needs_input_grad[2:]
        saved = context.saved_tensors[: len(wanted) + 1]
        return None, None, *context.call.backward(saved, incoming, wanted)
