"""Pandas frames and series with sparse columns, which NumPy would make dense."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rarefy.base.dtypes import Array, DType
from rarefy.core.intake import over_buffers, over_elements
from rarefy.formats.storage import Storage, index_type


def from_pandas(obj: Any, dtype: DType | None) -> Storage | None:
    """CSC with the fill value of the first sparse column, or None if there is no such column."""
    frame = isinstance(obj, pd.DataFrame)
    kinds = list(obj.dtypes) if frame else [obj.dtype]
    first = next((kind for kind in kinds if isinstance(kind, pd.SparseDtype)), None)
    types = {kind.subtype if isinstance(kind, pd.SparseDtype) else kind for kind in kinds}
    numeric = all(isinstance(each, np.dtype) and each.kind in "biufc" for each in types)
    if first is None or first.fill_value is pd.NA or not numeric:
        return None
    fill = first.fill_value
    common = np.result_type(*types, *[fill] * bool(fill != fill))
    columns = [column.array for _, column in obj.items()] if frame else [getattr(obj, "array", obj)]
    rows, values = zip(*(_entries(column, fill) for column in columns), strict=True)
    ends = np.cumsum([0, *map(len, rows)])
    buffers = [ends.astype(index_type(ends[-1] + 1)), np.concatenate(rows)]
    stored = over_elements(np.concatenate([*values, [fill]], dtype=common, casting="unsafe"), dtype)
    format = "csc" if frame else "csf"
    return over_buffers(format, obj.shape, buffers, stored.values[:-1], stored.values[-1])


def _entries(column: Any, fill: Any) -> tuple[Array, Array]:
    if isinstance(column.dtype, pd.SparseDtype) and _same(column.fill_value, fill):
        return column.sp_index.to_int_index().indices, column.sp_values
    elements = np.asarray(column)
    rows = np.flatnonzero(~_same(elements, fill)).astype(index_type(len(elements)))
    return rows, elements[rows]


def _same(a: Any, b: Any) -> Any:
    return (a == b) | ((a != a) & (b != b))
