"""Notices PyTorch's tracers and transforms, without importing torch.compile to do it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from rarefy.core.construct import asarray
from rarefy.torch._operands import torch

Function = TypeVar("Function", bound=Callable[..., Any])
_disabled = cache(torch.compiler.disable)
is_compiling = torch.compiler.is_dynamo_compiling
# PyTorch has no public way to ask these.
_frame_hook = torch._C._dynamo.eval_frame.get_eval_frame_callback
_in_transform = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack
_in_jit_trace = torch._C._is_tracing
_forward_ad = torch.autograd.forward_ad


def is_watched() -> bool:
    """True if something must see a call as an operator. Any other call skips the dispatcher."""
    return bool(
        is_compiling() or _in_transform() or _dispatch_modes() or _frame_hook() or _in_jit_trace()
    )


def in_compiled_code() -> bool:
    return bool(is_compiling() or _frame_hook())


def in_forward_mode() -> bool:
    return bool(_forward_ad._current_level >= 0)


def has_tangent(tensor: Any) -> bool:
    return tensor.layout is torch.strided and _forward_ad.unpack_dual(tensor).tangent is not None


def past_transforms(operand: Any) -> Any:
    """torch.func.grad cannot wrap a compressed tensor, so a constant one becomes a `Tensor`."""
    if is_compiling() or not _in_transform() or not isinstance(operand, torch.Tensor):
        return operand
    if operand.layout in (torch.strided, torch.sparse_coo) or operand.requires_grad:
        return operand
    with torch._C._DisableFuncTorch():
        return asarray(operand)


def elements(tensor: Any) -> Any:
    """An integer tensor as an array, even where `torch.func.grad` has wrapped it."""
    while torch._C._functorch.is_gradtrackingtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    with torch._C._DisableFuncTorch():
        return tensor.numpy()


def untraced(function: Function) -> Function:
    """Whatever runs beside a compiled graph is traced too, unless it is marked like this."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        chosen = _disabled(function) if "torch._dynamo" in sys.modules else function
        return chosen(*args, **kwargs)

    return cast(Function, call)
