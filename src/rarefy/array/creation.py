"""Tensors with a simple pattern or with none."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, integer, integers
from rarefy.array.formula import Formula, read
from rarefy.array.layouts import adaptable, compressed, pays_for
from rarefy.array.rearranging import broadcast_to, diagonal
from rarefy.array.selection import unlike
from rarefy.array.tracing import Traced, as_array, direct, is_sparse, made
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Sampled, apply
from rarefy.core.construct import adopted, asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Format, Spelling, as_format
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, index_type
from rarefy.runtime import budget


def zeros(shape: Sequence[int], format: Spelling = "coo", *, dtype: Any = float) -> Any:
    """A `Tensor` with no entries."""
    return made(partial(from_coords, [], [], shape, format, dtype=dtypes.element_type(dtype)))


def eye(
    N: int, M: int | None = None, k: int = 0, *, dtype: Any = float, format: Spelling = "csr"
) -> Tensor:
    """An N by M `Tensor`, by default square, with ones on the diagonal `k` above the main one."""
    shape, shift = checked_shape((N, N if M is None else M)), integer(k, "k")
    count = max(_diagonal_length(shape, shift), 0)
    budget.require(24 * count)
    ones = np.ones(count, dtypes.element_type(dtype))
    if not shift and count == shape[0] and as_format(format) == as_format("csr"):
        steps = np.arange(count + 1, dtype=index_type(count + 1))
        levels = Buffers(), Buffers(steps, steps[:-1].astype(index_type(shape[1])))
        return Tensor._wrap(Storage(as_format(format), shape, levels, ones, ones.dtype.type(0)))
    places = np.arange(count, dtype=index_type(max(shape) + 1))
    return from_coords(_on_diagonal(places, shift if count else 0), ones, shape, format)


def _on_diagonal(places: dtypes.Array, shift: int) -> list[dtypes.Array]:
    return [places + max(-shift, 0), places + max(shift, 0)]


def diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Spelling = "csr") -> Any:
    """A matrix with each diagonal at its offset above the main one, as from SciPy's `diags_array`.

    With no `shape` it is square, and just holds the first diagonal. With one, a diagonal may be
    one number. Zeros are not stored.
    """
    shifts = integers(offsets, "an offset")
    several = np.iterable(offsets) and np.iterable(diagonals)
    lines = list(map(as_array, diagonals if several else [diagonals]))
    if len(lines) != len(shifts) or len(set(shifts)) < len(shifts):
        raise InvalidError(f"{len(lines)} diagonals need as many distinct offsets, not {shifts}")
    if shape is None and not (lines and lines[0].ndim):
        raise InvalidError("diags needs a shape, unless the first diagonal is a vector")
    sides = checked_shape([lines[0].size + abs(shifts[0])] * 2 if shape is None else shape)
    if len(sides) != 2:
        raise InvalidError(f"diags makes a matrix, not a tensor of shape {sides}")
    for line, shift in zip(lines, shifts, strict=True):
        if (length := _diagonal_length(sides, shift)) < 0:
            raise InvalidError(f"the offset {shift} lies outside a matrix of shape {sides}")
        if line.ndim > 1 or (line.size < length and line.size != 1):
            raise InvalidError(
                f"the diagonal at offset {shift} has {length} elements, "
                f"but the one given has the shape {line.shape}"
            )
    return direct(partial(_banded, shifts=shifts, shape=sides, format=format), *lines)


def _diagonal_length(shape: Shape, shift: int) -> int:
    """It is negative for a diagonal that misses the matrix."""
    return min(shape[0] + min(shift, 0), shape[1] - max(shift, 0))


def _banded(*lines: Any, shifts: Shape, shape: Shape, format: Spelling) -> Tensor:
    """With a diagonal in each column, a transpose puts the entries in order with no sort."""
    dtype = np.result_type(*[line.dtype for line in lines] or [float])
    rows, values = [np.zeros(0, index_type(shape[0]))], [np.zeros(0, dtype)]
    for shift, line in sorted(zip(shifts, lines, strict=True)):
        places, entries = _nonzeros(line, _diagonal_length(shape, shift))
        rows.append(np.add(places, max(-shift, 0), dtype=rows[0].dtype))
        values.append(entries)
    buffers = [np.cumsum(list(map(len, rows))), np.concatenate(rows)]
    band = adopted("csc", (shape[0], len(shifts)), buffers, np.concatenate(values))
    band = band.asformat(compressed([0, 1], pays_for(band, shape[0])))
    columns = _columns(band.format)(band, np.array(sorted(shifts), np.int64)).values
    first, last = band._storage.levels
    levels = first, last._replace(coordinates=columns.astype(index_type(shape[1])))
    return Tensor._wrap(band._storage._replace(shape=shape, levels=levels)).asformat(format)


def _columns(format: Format) -> Formula:
    column = apply("add", IndexValue(Affine.of("i")), read(1, "d"))
    return Formula(("i", "d"), Sampled(read(0, "i", "d"), column), format=format)


def _nonzeros(line: Any, length: int) -> tuple[dtypes.Array, dtypes.Array]:
    """Among the first `length` elements of a vector, or as many copies of one number."""
    if line.size != 1:
        (places,), values = unlike(line, 0)
        count = int(places.searchsorted(length))
        return places[:count], values[:count]
    count = length if (number := line.item()) else 0
    budget.require(24 * count)
    return np.arange(count), np.full(count, number, line.dtype)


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
    gaps = partial(from_coords, [], [], sides, format, dtype=element, fill_value=fill)
    return made(gaps) if isinstance(a, Traced) else gaps()


def _full(model: Any, shape: tuple[int, ...], fill: Any) -> Any:
    return np.full(shape, fill)


def zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 0, dtype, shape=shape)


def ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return full_like(a, 1, dtype, shape=shape)
