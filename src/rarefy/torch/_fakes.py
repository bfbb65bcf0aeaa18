"""The operator's shape function: its results' shapes, types and layouts, with nothing computed."""

from __future__ import annotations

from typing import Any

from rarefy.base.dtypes import element_type
from rarefy.compiler.algebra.syntax import side
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.describe import describe
from rarefy.core.interop.torch import format_of, layout_of
from rarefy.core.operands import take
from rarefy.formats.format import Format, at_rank, is_dense
from rarefy.torch._arguments import Decoded, Operand, batches
from rarefy.torch._operands import torch
from rarefy.torch._programs import rows_format


def fake_results(decoded: Decoded) -> list[Any]:
    transforms = list(decoded.transforms)
    outer = []  # the transforms outside the last gradient
    while transforms and transforms[-1][0] == "vmap":
        outer.append(transforms.pop())
    leading = decoded.batch_sizes[::-1][: len(outer)]
    if not transforms:
        return [_result(decoded, leading)]
    wanted = (n for n, needed in enumerate(transforms[-1][1]) if needed)
    names, definition = dict(enumerate(decoded.operands)), decoded.definition
    is_first = all(kind == "vmap" for kind, *_ in transforms[:-1])
    results = []
    for position in wanted:  # a gradient is like the tensor that it belongs to
        value = decoded.values[position]
        shape = (*leading, *value.shape[batches(outer, position) :])
        if value.layout is not torch.strided:
            results.append(torch.empty_like(value))
        elif is_first and shape and names.get(position) in definition.recipe.sparse_grad:
            results.append(_empty(rows_format(len(shape)), shape, value.dtype, value.device))
        else:
            results.append(value.new_empty(shape))
    return results


def _result(decoded: Decoded, leading: list[Any]) -> Any:
    sizes: dict[str, Any] = {}
    for name, size in decoded.sizes.items():
        is_shape = name not in decoded.definition.plain._indices
        size = (size,) if is_shape and not isinstance(size, tuple) else size
        sizes |= (
            {side(name, n): length for n, length in enumerate(size)} if is_shape else {name: size}
        )
    if decoded.is_plain_loop:
        return _after_loops(decoded, sizes)
    program, extents = decoded.definition.derive(decoded.shapes, sizes, decoded.offsets)
    types = {name: _type(operand) for name, operand in decoded.operands.items()}
    for step in program.steps:
        types[step.stage.name] = step.describe(types, program.shapes).type
    (name,) = program.outputs
    shape = (*leading, *(extents[slot] for slot in program.shapes[name]))
    dtype = getattr(torch, types[name].dtype.name)
    return _empty(types[name].format, shape, dtype, _device(decoded))


def _after_loops(decoded: Decoded, sizes: dict[str, Any]) -> Any:
    """It ties the trace to these very lengths."""
    plain, zero = decoded.definition.plain, take("", 0).type
    types = dict.fromkeys(plain._operands, zero)
    for name in types.keys() & decoded.operands.keys():
        operand = decoded.operands[name]
        types[name] = _type(operand)._replace(shape=tuple(map(int, operand.shape)))
    lengths = {name: int(size) for name, size in sizes.items()}
    result = describe(plain._program, types, lengths, decoded.offsets, plain._request)
    return _empty(result.format, result.shape, getattr(torch, result.dtype.name), _device(decoded))


def _device(decoded: Decoded) -> Any:
    return next((value.device for value in decoded.values if value.is_cuda), "cpu")


def _empty(format: Format, shape: tuple[Any, ...], dtype: Any, device: Any) -> Any:
    if is_dense(format):
        return torch.empty(shape, dtype=dtype, device=device)
    # PyTorch traces every sparse tensor as one with no entries.
    layout, block, depth = layout_of(format, shape)
    dense = len(shape) - depth
    options = {"dtype": dtype, "layout": layout, "device": device}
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
    return TensorType(format, (), dtype, dtype.type(0), weak=operand.kind in ("number", "integer"))
