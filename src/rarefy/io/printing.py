"""Entries as lines of text, from which any correct reader recovers the same values."""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import IO

import numpy as np

from rarefy.base.dtypes import FLOAT32, Array, is_half, kind
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense
from rarefy.io.body import MANY
from rarefy.io.entries import COMPLEX, INTEGER, REAL, UNSIGNED, Field

_BLOCK = 2**19  # entries


def require_zero_fill(tensor: Tensor, file_type: str) -> None:
    if tensor.fill_value != 0 and not is_dense(tensor.format):
        raise InvalidError(
            f"{file_type} cannot hold the fill value {tensor.fill_value}; write a Binsparse file "
            "(.h5), which can, or a dense tensor"
        )


def widened(values: Array) -> Array:
    """float16 and bfloat16 as float32, which holds them exactly, for a format that lacks them."""
    return values.astype(FLOAT32) if is_half(values.dtype) else values


def field_for(values: Array) -> Field:
    if values.dtype == UNSIGNED.dtype and (values >= 2**63).any():
        return UNSIGNED
    return {"f": REAL, "c": COMPLEX}.get(kind(values.dtype), INTEGER)


def print_entries(stream: IO[bytes], coords: Sequence[Array], values: Array, field: Field) -> None:
    for start in range(0, len(values), _BLOCK):
        part = slice(start, start + _BLOCK)
        # A float32 gets the digits of its float64, since that is what readers parse it into.
        numbers = values[part].astype(field.dtype)
        indices = [column[part].astype(np.int64) for column in coords]
        quick = len(indices) == 2 and len(values) >= MANY and np.isfinite(numbers).all()
        stream.write(_with_scipy(indices, numbers) if quick else _with_python(indices, numbers))


def _with_python(indices: list[Array], numbers: Array) -> bytes:
    parts = [numbers.real, numbers.imag] if numbers.dtype.kind == "c" else [numbers]
    columns = [map(repr, column.tolist()) for column in (*(i + 1 for i in indices), *parts)]
    return ("\n".join(map(" ".join, zip(*columns, strict=True))) + "\n").encode()


def _with_scipy(indices: list[Array], numbers: Array) -> bytes:
    import scipy.io
    import scipy.sparse

    text = io.BytesIO()
    scipy.io.mmwrite(text, scipy.sparse.coo_array((numbers, tuple(indices))), symmetry="general")
    text.seek(0)
    while text.readline().startswith(b"%"):
        pass  # the line that ends this loop is the size line
    return text.read()
