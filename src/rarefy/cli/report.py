"""Tensors described in a few lines of text."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from rarefy.base.dtypes import Array, kind
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense

_SHOWN = 10  # entries


def summary(name: str, tensor: Tensor) -> str:
    parts = [_shape(tensor), str(tensor.dtype), str(tensor.format)]
    if not is_dense(tensor.format):
        parts.append(f"{tensor.nnz:,} {'entry' if tensor.nnz == 1 else 'entries'}")
        parts += [f"fill value {tensor.fill_value}"] if tensor.fill_value != 0 else []
    return f"{name}: {', '.join(parts)}"


def preview(name: str, tensor: Tensor) -> Iterator[str]:
    if tensor.ndim == 0:
        yield f"{name} = {tensor.to_numpy()[()]}"
        return
    yield summary(name, tensor)
    if is_dense(tensor.format):
        yield np.array2string(tensor.to_numpy(), threshold=100)
        return
    coords, values = tensor.to_coords()
    for where, value in zip(coords.T[:_SHOWN], values, strict=False):
        yield f"{name}[{','.join(map(str, where))}] = {value}"
    if len(values) > _SHOWN:
        yield f"... and {len(values) - _SHOWN:,} more; -o FILE writes them all"


def facts(tensor: Tensor) -> dict[str, object]:
    cells = math.prod(tensor.shape)
    rows: dict[str, object] = {
        "shape": _shape(tensor),
        "dtype": tensor.dtype,
        "format": tensor.format,
        "entries": f"{tensor.nnz:,}",
        "density": f"{tensor.nnz / max(cells, 1):.3g}",
        "fill value": tensor.fill_value,
    }
    values = tensor.values
    if values.size and kind(values.dtype) != "c":
        rows |= {"smallest": values.min(), "largest": values.max()}
    return rows | {"sum": _total(values)}


def _shape(tensor: Tensor) -> str:
    return " x ".join(map(str, tensor.shape)) or "scalar"


def _total(values: Array) -> str:
    with np.errstate(all="ignore"):
        return f"{values.sum(dtype=complex if values.dtype.kind == 'c' else float):.15g}"
