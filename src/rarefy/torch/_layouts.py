"""PyTorch's sparse layouts, to and from a `Variable`, in a way that autograd can follow."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from rarefy.compiler.algebra import syntax
from rarefy.compiler.notation.stages import Shape, Stage
from rarefy.core.construct import asarray
from rarefy.formats.storage import Storage
from rarefy.torch._autograd import Settings, run
from rarefy.torch._variables import Variable, torch, without_fill


def unpacked(tensor: Any) -> Variable:
    if tensor.layout == torch.strided:
        return Variable(tensor)
    taken = Variable.of(asarray(tensor))
    values = _Unpack.apply(tensor, taken) if tensor.requires_grad else taken.data
    # A tensor from inference mode cannot be saved, and has no count of its changes.
    return Variable(values, taken.pattern, None if tensor.is_inference() else tensor)


def packed(variable: Variable) -> Any:
    """In the same layout if PyTorch has it, and otherwise in COO."""
    if variable.pattern is None:
        return variable.data
    return _Pack.apply(variable.data, variable.pattern)


class _Unpack(torch.autograd.Function):  # type: ignore[misc, name-defined]
    """A sparse tensor's values, in the order of its sorted and unique pattern."""

    @staticmethod
    def forward(context: Any, tensor: Any, taken: Variable) -> Any:
        context.pattern = taken.pattern
        context.save_for_backward(tensor)
        return taken.data.detach()

    @staticmethod
    def backward(context: Any, incoming: Any) -> tuple[Any, None]:
        (tensor,) = context.saved_tensors  # which raises if it has been changed in place
        if tensor.layout != torch.sparse_coo and tensor.ndim > 2 + tensor.dense_dim():
            return _batched_like(tensor, incoming), None
        return packed(Variable(incoming, context.pattern)), None


def _batched_like(tensor: Any, values: Any) -> Any:
    """A batch of compressed matrices, which `packed` would give as COO."""
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        indices = tensor.crow_indices(), tensor.col_indices()
    else:
        indices = tensor.ccol_indices(), tensor.row_indices()
    values = values.reshape(tensor.values().shape)
    return torch.sparse_compressed_tensor(
        *indices, values, tensor.shape, layout=tensor.layout, check_invariants=True
    )


class _Pack(torch.autograd.Function):  # type: ignore[misc, name-defined]
    @staticmethod
    def forward(context: Any, values: Any, pattern: Storage) -> Any:
        context.pattern = pattern
        context.save_for_backward(values)
        return Variable(values, pattern).tensor().to_torch()

    @staticmethod
    def backward(context: Any, incoming: Any) -> tuple[Any, None]:
        # PyTorch may send a dense gradient, or one with another pattern.
        (values,), pattern = context.saved_tensors, context.pattern
        operands = {
            "source": unpacked(incoming),
            "pattern": Variable(values.detach(), without_fill(pattern)),
        }
        return run(_sampling(pattern.shape), operands, Settings(pattern.format)).data, None


@lru_cache(maxsize=256)
def _sampling(shape: Shape) -> Stage:
    extents = {f"d{dim}": side for dim, side in enumerate(shape)}
    body = syntax.Sampled(syntax.ref("pattern", *extents), syntax.ref("source", *extents))
    return Stage("sample", tuple(extents), body, extents)
