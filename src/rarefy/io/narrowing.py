"""Which of a file's values a narrower element type cannot hold.

A float may round, and `bool` asks only whether a value is zero. Nothing else may change.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rarefy.base.dtypes import FLOAT64, Array, DType
from rarefy.base.errors import InvalidError
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.io.entries import COMPLEX, Entries


def first_misfit(values: Array, dtype: DType | None) -> int | None:
    """The position of the first value that does not survive the cast."""
    if dtype is None or dtype.kind == "b" or np.can_cast(values.dtype, dtype):
        return None
    lost = np.zeros(len(values), bool)
    if values.dtype.kind == "c" and dtype.kind != "c":
        values, lost = values.real, values.imag != 0
    with np.errstate(all="ignore"):
        if dtype.kind in "iu":
            span = np.iinfo(dtype)
            if values.dtype.kind not in "iu":
                values = values.astype(FLOAT64, copy=False)
                lost |= values != np.rint(values)
            # A float holds the power of two past the largest integer exactly, but not that integer.
            lost |= (values < span.min) | (values >= span.max + 1)
        else:
            lost |= np.isfinite(values) & ~np.isfinite(values.astype(dtype))
    return int(lost.argmax()) if lost.any() else None


def misfit(what: str, dtype: DType | None) -> str:
    return f"{what} does not fit in {dtype}; read it with a wider dtype"


def refuse_misfits(entries: Entries, dtype: DType | None) -> None:
    if (at := first_misfit(entries.values, dtype)) is not None:
        where = _element(entries.coords, at)
        raise InvalidError(misfit(f"the value {entries.values[at]} of element {where}", dtype))


def refuse_overflow(entries: Entries, tensor: Tensor) -> None:
    """Duplicates that each fit in the tensor that was made of them may not when they add up."""
    dtype, values = tensor.dtype, entries.values
    if dtype.kind == "b" or dtype in (FLOAT64, COMPLEX.dtype) or not entries.coords:
        return
    last = tensor.format.levels[-1].kind
    padded = not (last.has_positions or last.continues)
    if (terms := len(values) - (1 if padded else tensor.nnz) + 1) < 2:
        return
    wide = values.astype(np.result_type(values, FLOAT64))
    with np.errstate(all="ignore"):
        worst = np.abs(wide).max(keepdims=True) * terms
        if np.isfinite(worst).all() and first_misfit(np.ceil(worst), dtype) is None:
            return
        coords, sums = from_coords(entries.coords, wide, tensor.shape).to_coords()
        narrow = from_coords(entries.coords, values, tensor.shape, dtype=dtype).values
        if dtype.kind in "iu":  # a sum that wrapped is off by the whole range
            lost = np.abs(narrow - sums) > 2.0 ** (8 * dtype.itemsize - 1)
        else:
            lost = np.isfinite(sums) & ~np.isfinite(narrow)
    if lost.any():
        at = int(lost.argmax())
        what = f"the sum {sums[at]:.15g} of the entries for element {_element(list(coords), at)}"
        raise InvalidError(misfit(what, dtype))


def _element(coords: Sequence[Array], at: int) -> list[int]:
    return [int(row[at]) for row in coords]
