"""What a program's result will be like, found without its operands' entries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.describe import Description, describe
from rarefy.core.operands import take
from rarefy.dask._chunks import blank, kind_of


def meta(result: Description) -> Any:
    """The empty chunk by which Dask, and the next kernel, know what the chunks are."""
    fill = 0 if result.fill is None else result.fill
    return blank((0,) * len(result.shape), result.format, result.dtype, fill)


def outcome(
    program: syntax.Program,
    arrays: Mapping[str, Any],
    scalars: Mapping[str, Any],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
    request: Request,
) -> Description:
    """It raises whatever a kernel would raise for operands of these shapes and types."""
    types = {name: take(name, value).type for name, value in scalars.items()}
    for name, array in arrays.items():
        format, dtype, fill = kind_of(array._meta)
        types[name] = TensorType(format, array.shape, dtype, fill)
    fills = {name: types[name].fill for name in arrays if types[name].shape}
    return describe(program, types, sizes, offsets, request, {**fills, **scalars})
