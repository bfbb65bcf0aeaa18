"""A call that nothing traces. It skips the dispatcher, and keeps its temporaries for backward."""

from __future__ import annotations

import operator
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.torch._arguments import encoded
from rarefy.torch._calls import Call
from rarefy.torch._definitions import Definition
from rarefy.torch._gradients import needs_result
from rarefy.torch._operands import Entries, given, pattern_of, taken, torch
from rarefy.torch._operators import gradients
from rarefy.torch._temporaries import with_stored_totals
from rarefy.torch._tracing import is_watched

_needs_result = lru_cache(maxsize=1024)(needs_result)


def run(definition: Definition, sizes: Any, operands: dict[str, Any]) -> Any:
    known, learns = {}, False
    for name, operand in operands.items():
        known[name] = taken(name, operand)
        tensor = operand.values if type(operand) is Entries else operand
        learns = learns or getattr(tensor, "requires_grad", False)
    learns = learns and torch.is_grad_enabled()
    if definition.is_one_step and not learns:
        return given(definition.name, definition.plain(sizes, **known))
    if known.keys() != definition.names:
        definition.plain._check_names(known)
    offsets = {name: operator.index(known[name]) for name in definition.plain._offsets}
    shapes = tuple([getattr(known[name], "shape", ()) for name in definition.operands])
    program, extents = definition.program(shapes, sizes, offsets)
    if not learns:
        program.run(known, extents)
        return given(definition.name, known[program.outputs[0]])
    if program.has_inner_reductions:
        dense = (name for name, operand in known.items() if type(operand) is np.ndarray)
        program = with_stored_totals(program, tuple(dense))
    tensors, constants, patterns, entries = {}, {}, {}, {}
    for name, operand in operands.items():
        if type(operand) is Entries:
            tensors[name], patterns[name] = operand.values, pattern_of(operand)
            entries[name] = operand
        elif isinstance(operand, torch.Tensor) and not operand.is_inference():
            tensors[name] = operand
        else:  # autograd cannot save a tensor from inference mode
            constants[name] = known[name]
    call = Call(program, extents, tuple(tensors), constants, patterns)
    return _apply((call, known, (definition.recipe, sizes, entries)), *tensors.values())


class _Run(torch.autograd.Function):  # type: ignore[misc, name-defined]
    @staticmethod
    def forward(context: Any, job: tuple[Call, dict[str, Any], Any], *tensors: Any) -> Any:
        call, known, context.origin = job
        program = call.program
        program.run(known, call.extents)
        if program.has_scalars:
            call.check_gaps(known, context.needs_input_grad[1:])
        *temporaries, last = program.steps
        result = given(last.stage.name, known[last.stage.name])
        context.call, context.sparse = call, result.layout is not torch.strided
        # A result that no gradient reads is not saved, and so may be changed in place.
        saves = context.sparse or _needs_result(last.stage)
        if kept := program.steps if saves else temporaries:
            # These ride on a saved tensor, so that autograd frees them with the rest.
            carrier = torch.empty(0)
            carrier.kept = {step.stage.name: known[step.stage.name] for step in kept}
            tensors = (*tensors, result, carrier) if saves else (*tensors, carrier)
        context.save_for_backward(*tensors)
        return result

    @staticmethod
    def backward(context: Any, incoming: Any) -> tuple[Any, ...]:
        call, saved, wanted = context.call, context.saved_tensors, context.needs_input_grad[1:]
        tensors, sparse = saved[: len(wanted)], (context.sparse,)
        if is_watched() or torch.is_grad_enabled():
            recipe, sizes, entries = context.origin
            operands = dict(zip(call.names, tensors, strict=True))
            operands |= {n: e._replace(values=operands[n]) for n, e in entries.items()}
            arguments = encoded(recipe, sizes, operands | call.constants)
            wanted += (False,) * len(call.constants)
            return None, *gradients(arguments, wanted, sparse, [incoming])[: len(tensors)]
        call, tensors = call.gradient(tensors, wanted, sparse), (*tensors, incoming)
        kept = getattr(saved[-1], "kept", {}) if len(saved) > len(wanted) else {}
        found = iter(call.run(tensors, call.read(tensors) | kept))
        return None, *(next(found) if needed else None for needed in wanted)


# `Function.apply` spends as long as a small kernel on looking for the transforms of torch.func.
_apply = super(torch.autograd.Function, _Run).apply
