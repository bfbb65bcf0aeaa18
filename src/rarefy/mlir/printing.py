"""Values as MLIR's runtime libraries print them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.core.tensor import Tensor
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.provenance import backing, stored_values
from rarefy.mlir.storage import Field, fields
from rarefy.mlir.types import INDEX, Scalar


def real(value: Any) -> str:
    number = float(value)
    return "-nan" if math.isnan(number) and np.signbit(value) else f"{number:g}"


def scalar(value: Any, element: Scalar) -> str:
    if element.family == "complex":
        return f"( {real(value.real)}, {real(value.imag)} )"
    if element.family == "float":
        return real(value)
    return str(int(value) % 2**64 if element == INDEX else int(value))


def vector(value: Any, element: Scalar) -> str:
    """A scalar alone, or an array in parentheses, nested once for each axis."""
    if np.ndim(value) == 0:
        return scalar(value, element)
    return f"( {', '.join(vector(entry, element) for entry in value)} )"


def entry_result(value: Any) -> str:
    """What `mlir-runner` prints for the number that its entry returns."""
    if not isinstance(value, np.generic) or isinstance(value, np.complexfloating):
        return ""
    if isinstance(value, np.integer | np.bool_):
        return f"{int(value)}\n"
    return f"{float(value):e}\n".replace("inf", "INF")


def sparse_tensor(tensor: Tensor, element: Scalar, encoding: Encoding) -> str:
    sizes = [level.size(tensor.shape) for level in encoding.levels]
    batch = tuple(
        n for n, level in zip(sizes, encoding.levels, strict=True) if level.kind == "batch"
    )
    whole = backing(tensor, encoding)
    arrays = [(field, _as_printed(field, whole, encoding)) for field in fields(encoding)]
    values = stored_values(whole)
    batched = _split_batches(arrays, values, batch)
    buffers = [*(array for _, array in arrays), values] if batched is None else batched
    labels = [(f"{field.name}[{field.levels.start}]", field.element) for field, _ in arrays]
    lines = [
        "---- Sparse Tensor ----",
        f"nse = {buffers[-1].shape[-1]}",
        f"dim = {vector(np.array(tensor.shape), INDEX)}",
        f"lvl = {vector(np.array(sizes), INDEX)}",
    ]
    for (label, kind), array in zip([*labels, ("values", element)], buffers, strict=True):
        lines.append(f"{label} : {_buffer(array, kind)}")
    return "\n".join([*lines, "----\n"])


def _as_printed(field: Field, tensor: Tensor, encoding: Encoding) -> Array:
    array = field.shown(tensor)
    if field.name == "pos" and encoding.levels[field.levels.start].kind == "loose_compressed":
        return np.append(array, array[-1:])  # the runtime library's spare entry
    return array


def _split_batches(
    arrays: list[tuple[Field, Array]], values: Array, batch: tuple[int, ...]
) -> list[Array] | None:
    """Each buffer with leading axes for the batch levels, if the batches are equally long."""
    count = math.prod(batch)
    if not batch or not count or len(values) % count:
        return None
    found = []
    for field, array in arrays:
        if (len(array) - (field.name == "pos")) % count:
            return None
        if field.name == "pos":
            each = (len(array) - 1) // count
            rows = array[each * np.arange(count)[:, None] + np.arange(each + 1)]
            array = rows - rows[:, :1]
            if (array[:, -1] != array[0, -1]).any():
                return None
        found.append(array)
    return [array.reshape(*batch, array.size // count) for array in (*found, values)]


def _buffer(array: Array, element: Scalar) -> str:
    if array.ndim == 1:
        return vector(array, element)
    return f"( {''.join(_buffer(row, element) for row in array)} )"


def streamed(value: Any, element: Scalar) -> str:
    """A scalar as C++ writes it to a stream."""
    if element.family == "complex":
        return f"({real(value.real)},{real(value.imag)})"
    return scalar(value, element)


def memref_header(array: Array, ranked: bool) -> str:
    base = array.base if isinstance(array.base, np.ndarray) else array
    offset = (array.ctypes.data - base.ctypes.data) // array.itemsize
    strides = [stride // array.itemsize for stride in array.strides]
    return (
        f"{'' if ranked else 'Unranked '}Memref base@ = {base.ctypes.data:#x} rank = {array.ndim} "
        f"offset = {offset} sizes = {list(array.shape)} strides = {strides}"
    )


def memref(array: Array, element: Scalar, ranked: bool) -> str:
    def nested(part: Any, depth: int) -> str:
        if depth == array.ndim:
            return chr(int(part) % 256) if element.name == "i8" else streamed(part, element)
        separator = ", " + "\n" * (depth < array.ndim - 1) + " " * (depth + 1)
        return f"[{separator.join(nested(entry, depth + 1) for entry in part)}]"

    data = nested(array, 0) if array.ndim else f"[{nested(array[()], 0)}]"
    return f"{memref_header(array, ranked)} data = \n{data}\n"


def frostt(tensor: Tensor, element: Scalar) -> str:
    coordinates, values = tensor.to_coords()
    lines = ["# extended FROSTT format", f"{tensor.ndim} {len(values)}"]
    lines.append(" ".join(map(str, tensor.shape)))
    for place, value in zip((coordinates.T + 1).tolist(), values, strict=True):
        lines.append(f"{' '.join(map(str, place))} {streamed(value, element)}")
    return "\n".join(lines) + "\n"
