"""Completing a matrix of which a file stores one triangle."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rarefy.dtypes import Array
from rarefy.errors import InvalidError
from rarefy.io.entries import Entries

MIRRORS: dict[str, Callable[[Array], Array]] = {
    "symmetric": np.asarray,
    "skew-symmetric": np.negative,
    "hermitian": np.conjugate,
}


def check_symmetry(symmetry: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InvalidError(f"only a square matrix can be {symmetry}, but the shape is {shape}")


def mirror_entries(entries: Entries, symmetry: str) -> Entries:
    """The entries, followed by the mirror image of each that is off the diagonal."""
    (rows, columns), values = entries.coords, entries.values
    below, above = rows > columns, rows < columns
    if below.any() and above.any():
        _refuse_pairs(rows, columns, symmetry)
    off = np.flatnonzero(below | above)
    return Entries(
        (np.concatenate([rows, columns[off]]), np.concatenate([columns, rows[off]])),
        np.concatenate([values, _mirror(values[off], symmetry)]),
    )


def triangle_size(side: int, symmetry: str) -> int:
    """A dense skew-symmetric file leaves out the diagonal."""
    return side * (side - 1 if symmetry == "skew-symmetric" else side + 1) // 2


def mirror_triangle(values: Array, side: int, symmetry: str) -> Array:
    """The dense matrix whose lower triangle, column by column, is `values`."""
    stored = np.tri(side, k=-(symmetry == "skew-symmetric"), dtype=bool).T
    matrix = np.zeros((side, side), values.dtype)
    matrix[stored] = _mirror(values, symmetry)
    matrix.T[stored] = values
    return matrix


def _mirror(values: Array, symmetry: str) -> Array:
    if symmetry == "skew-symmetric" and (
        values.dtype.kind in "bu"
        or (values.dtype.kind == "i" and (values == np.iinfo(values.dtype).min).any())
    ):
        raise InvalidError(f"the matrix is skew-symmetric, but {values.dtype} cannot negate it")
    return MIRRORS[symmetry](values).astype(values.dtype, copy=False)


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
