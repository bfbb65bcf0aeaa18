"""Completing a matrix of which a file stores one triangle."""

from __future__ import annotations

import numpy as np

from rarefy.base.dtypes import INT64, Array, DType
from rarefy.base.errors import InvalidError
from rarefy.core.kernels import compute
from rarefy.core.tensor import Tensor
from rarefy.io.contents import Request, default_format
from rarefy.io.entries import Entries
from rarefy.io.narrowing import first_misfit

SYMMETRIES = ("symmetric", "skew-symmetric", "hermitian")


def check_symmetry(symmetry: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidError(f"only a square matrix can be {symmetry}, but the shape is {shape}")


def mirror_entries(entries: Entries, side: int, symmetry: str, dtype: DType | None) -> Tensor:
    """The sparse matrix of the entries, and the image of each that is off the diagonal."""
    rows, columns = entries.coords
    if (rows > columns).any() and (rows < columns).any():
        _refuse_pairs(rows, columns, symmetry)
    # Most files are in order by column. Taken as the transpose, those need no sort.
    given, image = "T[i,j]", "T[j,i]"
    if (columns[1:] >= columns[:-1]).all():
        rows, columns, given, image = columns, rows, image, given
    format = default_format((side, side), 2 * len(rows))
    values = _signed(entries.values, symmetry)
    # An image may not fit in the type that is asked for, so the caller casts the whole.
    request = Request(dtype=None if symmetry == "skew-symmetric" else dtype)
    half = request.from_entries(Entries((rows, columns), values), (side, side), format)
    if function := _mirror(half.values, symmetry):
        image = f"{function}({image})"
    source = f"whole[i,j] = where(stored({given}), {given}, {image})"
    whole: Tensor = compute(source, format=format, T=half)
    return whole.with_fill_value(0)  # not the -0.0 of a negated gap


def triangle_size(side: int, symmetry: str) -> int:
    """A dense skew-symmetric file leaves out the diagonal."""
    return side * (side - 1 if symmetry == "skew-symmetric" else side + 1) // 2


def mirror_triangle(values: Array, side: int, symmetry: str) -> Array:
    """The dense matrix whose lower triangle, column by column, is `values`."""
    stored = np.tri(side, k=-(symmetry == "skew-symmetric"), dtype=bool).T
    values = _signed(values, symmetry)
    matrix = np.zeros((side, side), values.dtype)
    function = _mirror(values, symmetry)
    matrix[stored] = getattr(np, function)(values) if function else values
    matrix.T[stored] = values
    return matrix


def mirrored_type(dtype: DType, symmetry: str) -> DType:
    """A skew-symmetric matrix needs a sign, even if its stored triangle has none."""
    if symmetry != "skew-symmetric" or dtype.kind not in "bu":
        return dtype
    return INT64 if dtype.itemsize == 8 else np.promote_types(dtype, np.int8)


def _signed(values: Array, symmetry: str) -> Array:
    dtype = mirrored_type(values.dtype, symmetry)
    if first_misfit(values, dtype) is not None:
        raise InvalidError(f"the matrix is skew-symmetric, but {dtype} cannot negate it")
    return values.astype(dtype, copy=False)


def _mirror(values: Array, symmetry: str) -> str | None:
    """NumPy's name for the function that takes a value to its image, if it changes at all."""
    kind = values.dtype.kind
    if symmetry != "skew-symmetric":
        return "conj" if symmetry == "hermitian" and kind == "c" else None
    if kind == "i" and (values == np.iinfo(values.dtype).min).any():
        raise InvalidError(f"the matrix is skew-symmetric, but {values.dtype} cannot negate it")
    return "negative"


def _refuse_pairs(rows: Array, columns: Array, symmetry: str) -> None:
    """An entry that is given on both sides may be meant once or twice."""
    high, low, below = np.maximum(rows, columns), np.minimum(rows, columns), rows > columns
    order = np.lexsort((low, high))
    high, low, below = high[order], low[order], below[order]
    paired = (high[1:] == high[:-1]) & (low[1:] == low[:-1]) & (below[1:] != below[:-1])
    if paired.any():
        i, j = high[paired.argmax()] + 1, low[paired.argmax()] + 1
        raise InvalidError(
            f"the header says {symmetry}, but both ({i}, {j}) and ({j}, {i}) are listed; "
            "keep one triangle, or call the matrix general"
        )
