"""The operator's shape function: its results' shapes, types and layouts, with nothing computed."""

from __future__ import annotations

from typing import Any

from rarefy.base.dtypes import element_type
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.core.interop.torch import format_of, layout_of
from rarefy.formats.format import at_rank, is_dense
from rarefy.torch._arguments import Decoded, Operand, batches
from rarefy.torch._operands import torch


def fake_results(decoded: Decoded) -> list[Any]:
    transforms = list(decoded.transforms)
    outer = []  # the transforms outside the last gradient
    while transforms and transforms[-1][0] == "vmap":
        outer.append(transforms.pop())
    leading = decoded.batch_sizes[::-1][: len(outer)]
    if not transforms:
        return [_result(decoded, leading)]
    # A gradient is like the tensor that it belongs to.
    wanted = [(n, decoded.values[n]) for n, needed in enumerate(transforms[-1][1]) if needed]
    return [
        value.new_empty((*leading, *value.shape[batches(outer, n) :]))
        if value.layout is torch.strided
        else torch.empty_like(value)
        for n, value in wanted
    ]


def _result(decoded: Decoded, leading: list[Any]) -> Any:
    program, extents = decoded.definition.derive(decoded.shapes, decoded.sizes)
    types = {name: _type(operand) for name, operand in decoded.operands.items()}
    for step in program.steps:
        types[step.stage.name] = step.describe(types, program.shapes).type
    (name,) = program.outputs
    shape = (*leading, *(extents[slot] for slot in program.shapes[name]))
    format, dtype = types[name].format, getattr(torch, types[name].dtype.name)
    if is_dense(format):
        return torch.empty(shape, dtype=dtype)
    # PyTorch traces every sparse tensor as one with no entries.
    layout, block, depth = layout_of(format, shape)
    dense = len(shape) - depth
    options = {"dtype": dtype, "layout": layout, "device": "cpu"}
    if layout is torch.sparse_coo:
        return torch.ops.aten._sparse_coo_tensor_with_dims(depth, dense, shape, **options)
    return torch.ops.aten._sparse_compressed_tensor_with_dims(
        0, dense, shape, block, torch.int32, **options
    )


def _type(operand: Operand) -> TensorType:
    """A trace does not see fill values, so it takes them to be 0."""
    dtype = element_type(str(operand.value.dtype).removeprefix("torch."))
    format = at_rank(
        operand.format or format_of(operand.value, len(operand.shape)), len(operand.shape)
    )
    return TensorType(format, (), dtype, dtype.type(0), weak=operand.kind == "number")
