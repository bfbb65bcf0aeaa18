"""A call that nothing traces. It skips the dispatcher, and keeps its temporaries for backward."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from rarefy.base.errors import KindError
from rarefy.torch._arguments import encoded
from rarefy.torch._calls import Call
from rarefy.torch._definitions import Definition
from rarefy.torch._gradients import needs_result
from rarefy.torch._operands import Entries, given, pattern_of, taken, torch
from rarefy.torch._operators import NO_FORWARD_MODE, gradients
from rarefy.torch._temporaries import with_stored_totals
from rarefy.torch._tracing import has_tangent, in_forward_mode, is_watched

_DENSE = np.ndarray, torch.Tensor  # the second on a GPU
_needs_result = lru_cache(maxsize=1024)(needs_result)


def run(definition: Definition, sizes: Any, operands: dict[str, Any]) -> Any:
    known, tensors, others, learns = {}, {}, {}, False
    for name, operand in operands.items():
        known[name] = value = taken(name, operand)
        if type(operand) is Entries:
            others[name], operand = operand, operand.values
        elif not isinstance(operand, torch.Tensor) or operand.is_inference():
            others[name] = value  # autograd cannot save a tensor from inference mode
            continue
        tensors[name], learns = operand, learns or operand.requires_grad
    if in_forward_mode() and any(map(has_tangent, tensors.values())):
        raise KindError(NO_FORWARD_MODE)
    if learns and torch.is_grad_enabled():
        origin = definition, sizes.copy() if type(sizes) is dict else sizes, (*tensors,), others
        return _apply(origin, known, *tensors.values())
    # On a GPU, a call for each statement would take longer than their kernels.
    if definition.is_one_kernel or (
        not definition.updates and any(tensor.is_cuda for tensor in tensors.values())
    ):
        return given(definition.name, definition.plain(sizes, **known))
    program, extents = definition.program_for(known, sizes)
    program.run(known, extents)
    return given(definition.name, known[program.outputs[0]])


# The definition, the sizes, the names of the tensors that autograd saves, and the other operands.
_Origin: TypeAlias = tuple[Definition, Any, tuple[str, ...], dict[str, Any]]


def _call(origin: _Origin, known: dict[str, Any]) -> Call:
    definition, sizes, names, others = origin
    program, extents = definition.program_for(known, sizes)
    dense = sorted(name for name, operand in known.items() if isinstance(operand, _DENSE))
    constants = {name: known[name] for name in others if name not in names}
    patterns = {name: pattern_of(others[name]) for name in others if name in names}
    return Call(with_stored_totals(program, tuple(dense)), extents, names, constants, patterns)


class _Run(torch.autograd.Function):  # type: ignore[misc, name-defined]
    @staticmethod
    def forward(context: Any, origin: _Origin, known: dict[str, Any], *tensors: Any) -> Any:
        context.origin = definition, sizes, _, _ = origin
        if definition.keeps_nothing:
            # The hot path of small problems, which leaves the program to the backward pass.
            last, saves = definition.name, False
            kept = {last: definition.plain(sizes, **known)}
        else:
            call = _call(origin, known)
            call.program.run(known, call.extents)
            call.check_gaps(known, context.needs_input_grad[2:])
            kept = {name: known[name] for name in call.program.by_name}
            last, saves = call.program.outputs[0], _needs_result(call.program.steps[-1].stage)
        result = given(definition.name, kept[last])
        context.sparse = sparse = result.layout is not torch.strided
        if saves or sparse:
            tensors += (result,)
        else:  # no gradient reads it, so it may be changed in place
            del kept[last]
        if kept:  # these ride on a saved tensor, so that autograd frees them with the rest
            tensors += (carrier := torch.empty(0),)
            carrier.kept = kept
        context.save_for_backward(*tensors)
        return result

    @staticmethod
    def backward(context: Any, incoming: Any) -> tuple[Any, ...]:
        definition, sizes, names, others = context.origin
        saved, wanted, sparse = (
            context.saved_tensors,
            context.needs_input_grad[2:],
            (context.sparse,),
        )
        tensors = saved[: len(names)]
        operands = {
            name: others[name]._replace(values=tensor) if name in others else tensor
            for name, tensor in zip(names, tensors, strict=True)
        }
        operands |= {name: other for name, other in others.items() if name not in names}
        if is_watched() or torch.is_grad_enabled():
            arguments = encoded(definition.recipe, sizes, operands)
            wanted += (False,) * (len(operands) - len(names))
            return None, None, *gradients(arguments, wanted, sparse, [incoming])[: len(names)]
        known = {name: taken(name, operand) for name, operand in operands.items()}
        call = _call(context.origin, known).gradient(tensors, wanted, sparse)
        known[call.names[-1]] = taken("the gradient", incoming)
        known |= getattr(saved[-1], "kept", {}) if len(saved) > len(names) else {}
        found = iter(call.run((*tensors, incoming), known))
        return None, None, *(next(found) if needed else None for needed in wanted)


# `Function.apply` spends as long as a small kernel on looking for the transforms of torch.func.
_apply = super(torch.autograd.Function, _Run).apply
