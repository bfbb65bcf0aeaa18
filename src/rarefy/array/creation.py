"""Tensors with a simple pattern or with none."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rarefy.array.axes import integer
from rarefy.array.layouts import adaptable
from rarefy.array.rearranging import broadcast_to, diagonal
from rarefy.array.tracing import Traced, as_array, direct, is_sparse
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError
from rarefy.core.construct import asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Spelling, as_format
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, index_type
from rarefy.runtime import host
from rarefy.runtime.buffers import too_large


def eye(
    N: int, M: int | None = None, k: int = 0, *, dtype: Any = float, format: Spelling = "csr"
) -> Tensor:
    """An N by M `Tensor`, by default square, with ones on the diagonal `k` above the main one."""
    shape, shift = checked_shape((N, N if M is None else M)), integer(k, "k")
    count = max(min(shape[0] + min(shift, 0), shape[1] - max(shift, 0)), 0)
    if (needed := 24 * count) > host.memory():
        raise too_large(needed)
    ones = np.ones(count, dtypes.element_type(dtype))
    if not shift and count == shape[0] and as_format(format) == as_format("csr"):
        steps = np.arange(count + 1, dtype=index_type(count + 1))
        levels = Buffers(), Buffers(steps, steps[:-1].astype(index_type(shape[1])))
        return Tensor._wrap(Storage(as_format(format), shape, levels, ones, ones.dtype.type(0)))
    places = np.arange(count, dtype=index_type(max(shape) + 1))
    return from_coords(_on_diagonal(places, shift if count else 0), ones, shape, format)


def _on_diagonal(places: dtypes.Array, shift: int) -> list[dtypes.Array]:
    return [places + max(-shift, 0), places + max(shift, 0)]


def diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise InvalidError(f"diag takes a vector or a matrix, not the shape {v.shape}")
    return direct(partial(_diagonal_matrix, shift=integer(k, "k")), v)


def _diagonal_matrix(vector: Any, shift: int) -> Tensor:
    tensor = asarray(vector)
    if tensor.fill_value != 0:
        tensor = asarray(tensor.to_numpy())
    (places,), values = tensor.to_coords()
    shape = checked_shape([tensor.shape[0] + abs(shift)] * 2)
    format = "dcsr" if is_sparse(tensor) else "csr"
    return from_coords(_on_diagonal(places, shift), values, shape, format)


def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    """Like a sparse array, it is all gaps."""
    element = a.dtype if dtype is None else dtypes.element_type(dtype)
    sides = a.shape if shape is None else checked_shape(shape)
    value = as_array(fill_value)
    if value.ndim or isinstance(value, Traced):
        return broadcast_to(value.astype(element), sides)
    fill = dtypes.convert(value, element)
    if not is_sparse(a) or not sides:
        return direct(partial(_full, shape=sides, fill=fill), a)
    format = adaptable(a.format) if isinstance(a, Tensor) and sides == a.shape else "csf"
    return from_coords([], [], sides, format, dtype=element, fill_value=fill)


def _full(model: Any, shape: tuple[int, ...], fill: Any) -> Any:
    return np.full(shape, fill)


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, shape=shape)
