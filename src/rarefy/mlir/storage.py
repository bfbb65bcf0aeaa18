"""Values at run time: making them, checking them, and laying their buffers out as MLIR does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, NoMemoryError, RangeError
from rarefy.core.construct import adopted, asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.provenance import note_assembled, unpadded
from rarefy.mlir.source import require
from rarefy.mlir.types import INDEX, Scalar, Shaped

READ_ONLY = "this memref is read-only"


def as_type(value: Any, target: Shaped) -> Any:
    """A dense or sparse tensor, converted to the layout and the elements of `target`."""
    check_shape(value.shape, target)
    dtype = target.element.dtype
    if target.encoding:
        return asarray(value, target.encoding.format, dtype=dtype)
    with np.errstate(all="ignore"):
        return np.asarray(value.to_numpy() if isinstance(value, Tensor) else value, dtype)


def uniform(target: Shaped, shape: tuple[int, ...], element: Any = None) -> Any:
    """A new value whose elements all equal `element`, or zero."""
    require(min(shape, default=0) >= 0, f"the shape {list(shape)} has a negative side")
    dtype = target.element.dtype
    if target.encoding and not element:
        nowhere = np.zeros((len(shape), 0), np.int64)
        return from_coords(nowhere, np.zeros(0, dtype), shape, target.encoding.format)
    try:
        filled = np.zeros(shape, dtype) if element is None else np.full(shape, element, dtype)
    except ValueError:
        raise NoMemoryError(f"an array of shape {list(shape)} does not fit in memory") from None
    return as_type(filled, target)


def check_shape(shape: tuple[int, ...], target: Shaped) -> None:
    if not target.admits(shape):
        raise InvalidError(f"a value of shape {list(shape)} is not a {target}")


def check_subscripts(subscripts: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    for subscript, side in zip(subscripts, shape, strict=True):
        if not 0 <= subscript < side:
            raise RangeError(f"{list(subscripts)} lies outside the shape {list(shape)}")
    return subscripts


def writable(array: Array) -> Array:
    require(array.flags.writeable, READ_ONLY)
    return array


def window(
    shape: tuple[int, ...], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]
) -> tuple[slice, ...]:
    found = []
    for side, offset, size, stride in zip(shape, offsets, sizes, strides, strict=True):
        stop = offset + (size - 1) * stride + 1 if size else offset
        if min(offset, size, stride - 1) < 0 or stop > side:
            raise RangeError(
                f"{size} elements from {offset} in steps of {stride} lie outside a side of {side}"
            )
        found.append(slice(offset, stop, stride))
    return tuple(found)


@dataclass(frozen=True, slots=True)
class Field:
    """One of the arrays that MLIR keeps for a sparse tensor's levels."""

    name: str  # "pos" or "crd"
    levels: range  # several, where their coordinates are interleaved
    element: Scalar

    def read(self, tensor: Tensor) -> Array:
        getter = tensor.positions if self.name == "pos" else tensor.coordinates
        columns = [getter(level) for level in self.levels]
        return np.stack(columns, axis=1).reshape(-1).astype(self.element.dtype)

    def shown(self, tensor: Tensor, copied: bool = True) -> Array:
        """The array as a program sees it. Unless `copied`, it may be narrower than its type."""
        level, stored = self.levels.start, tensor._storage.levels
        if copied or len(self.levels) > 1:
            found = self.read(tensor)
        else:
            found = getattr(stored[level], "positions" if self.name == "pos" else "coordinates")
        return unpadded(tensor, found) if self.name == "crd" and level == len(stored) - 1 else found


def overhead(width: int) -> Scalar:
    return Scalar.named(f"i{width}") if width else INDEX


def fields(encoding: Encoding) -> list[Field]:
    found, shared = [], encoding.interleaved_from
    for n, level in enumerate(encoding.levels[: shared + 1]):
        if level.has_positions:
            found.append(Field("pos", range(n, n + 1), overhead(encoding.pos_width)))
        if level.has_coordinates:
            levels = range(n, len(encoding.levels) if n == shared else n + 1)
            found.append(Field("crd", levels, overhead(encoding.crd_width)))
    return found


def assemble(target: Shaped, encoding: Encoding, arrays: Sequence[Array], values: Array) -> Tensor:
    """A tensor from MLIR's arrays, each of which may be longer than its contents."""
    shape, waiting = target.static_shape, list(zip(fields(encoding), arrays, strict=True))
    buffers, count, batches = [], 1, 1
    for n, level in enumerate(encoding.levels):
        if level.kind == "batch":
            batches *= level.size(shape)
        elif not level.has_coordinates:
            count *= level.size(shape)
        elif level.group:
            count *= level.group[0]
        for field, array in waiting:
            if n not in field.levels:
                continue
            # MLIR's integers have no sign, and a narrow coordinate uses the top bit.
            unsigned = array.view(f"u{array.itemsize}") if array.itemsize < 4 else array
            if field.name == "pos":
                length = 2 * count if level.kind == "loose_compressed" else count + 1
                rows = _leading(unsigned, batches, length, f"positions of level {n}")
                count = int(rows.max(initial=0))
                buffers.append(_joined_positions(rows, count, level.kind))
            else:
                step = len(field.levels)
                rows = _leading(unsigned, batches, count * step, f"coordinates of level {n}")
                buffers.append(rows[:, n - field.levels.start :: step].flatten())
    values = _leading(values, batches, count, "values").flatten()
    tensor = adopted(encoding.format, shape, buffers, values)
    if encoding.levels[-1].group:
        note_assembled(tensor)
    return tensor


def _leading(array: Array, batches: int, length: int, what: str) -> Array:
    """The first `length` elements of each batch."""
    each = array.size // max(batches, 1)
    require(0 <= length <= each, f"expected {length} {what}, found {each}")
    return array.reshape(-1)[: batches * each].reshape(batches, each)[:, :length]


def _joined_positions(rows: Array, count: int, kind: str) -> Array:
    if len(rows) == 1:
        return rows.flatten()
    shifted = rows.astype(np.int64) + count * np.arange(len(rows))[:, None]
    if kind == "loose_compressed":
        return shifted.flatten()
    tidy = (rows[:, 0] == 0).all() and (rows[:, -1] == count).all()
    require(tidy, "every batch must have the same number of entries")
    return np.append(shifted[:, :-1], count * len(rows))
