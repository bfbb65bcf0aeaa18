"""Rows and columns of CSR and CSC, picked by numbers, slices, arrays and masks."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from rarefy.array.rearranging import along
from rarefy.array.selection import thinned
from rarefy.base.dtypes import Array
from rarefy.core.tensor import Tensor
from rarefy.scipy import _buffers as buffers
from rarefy.scipy import _estimates as estimates
from rarefy.scipy._choice import policy, require, require_gain

_ALL = slice(None)


def entries_read(array: Any, key: Any) -> float:
    """About how many entries lie in the lines that a key picks. It must take next to no time."""
    major = array.format == "csc"
    part = (*key, _ALL, _ALL)[major] if type(key) is tuple else _ALL if major else key
    lines, size = array.shape[major], len(array.data)
    if type(part) is slice:
        count = len(range(*part.indices(lines)))
    else:
        count = len(part) if type(part) is list else part.size if type(part) is np.ndarray else 0
    return float(count * size / (lines or 1))


def getitem(array: Any, key: Any) -> Any:
    parts = (*key, _ALL)[:2] if type(key) is tuple and 0 < len(key) <= 2 else (key, _ALL)
    require(array.format in buffers.COMPRESSED and buffers.is_matrix(array))
    rows, columns = (np.asarray(p) if type(p) is list else p for p in parts)
    if type(rows) is np.ndarray and type(columns) is np.ndarray:
        if rows.ndim == 1:
            return _elements(array, rows, columns)
        require(rows.shape == (rows.size, 1) and columns.shape[-1:] == (columns.size,))
        require(columns.ndim <= 2 and rows.dtype.kind != "b" and columns.dtype.kind != "b")
        rows, columns = rows.ravel(), columns.ravel()
    picks = [_picks(part, side) for part, side in zip((rows, columns), array.shape, strict=True)]
    major = int(array.format == "csc")
    _require_gain(array, picks[major], picks[1 - major])
    dropped = [dim for dim, part in enumerate(parts) if isinstance(part, int | np.integer)]
    require(not dropped or (len(dropped) == 1 and type(parts[1 - dropped[0]]) is slice))
    tensor = buffers.same_entries(array)
    for dim in (major, 1 - major):
        tensor = _picked(tensor, dim, picks[dim], inner=dim != major)
    result = buffers.result(tensor, array)
    if dropped and isinstance(array, sp.sparray):
        return result.reshape(result.shape[1 - dropped[0]])
    return result


def _picks(part: Any, side: int) -> range | Array:
    """The coordinates that one part of a key picks. There is at least one."""
    picks: range | Array
    if type(part) is slice:
        picks = range(side)[part]
    elif isinstance(part, int | np.integer):
        require(type(part) is not bool)
        picks = range(at := range(side)[part], at + 1)
    else:
        require(type(part) is np.ndarray and part.ndim == 1 and part.dtype.kind in "bi")
        require(part.dtype.kind != "b" or len(part) == side)
        picks = np.flatnonzero(part) if part.dtype.kind == "b" else part
    require(len(picks))
    return picks


def _require_gain(array: Any, major: range | Array, minor: range | Array) -> None:
    lines = buffers.lines(array)
    width = array.shape[array.format == "csr"]
    read = array.data.size * len(major) / lines
    scipy, kernel, serial = 0.0, 0.0, estimates.checking(array)
    if not (isinstance(major, range) and major.step == 1):
        scipy, kernel = 1.2 * read + 10 * len(major), 3 * read + 20 * len(major)
    elif len(major) < lines:
        scipy, serial = 2 * read, serial + 1.1 * read + 2 * len(major)
    if not (isinstance(minor, range) and minor.step == 1):
        scipy += 3.2 * read + 4 * len(major) + 15 * len(minor)
        kernel += (1.2 + 1.6 * len(minor) / width) * read + 8 * len(major)
    elif len(minor) < width:
        scipy, kernel = max(scipy, 2 * read), kernel + 3 * read + 8 * len(major)
    require_gain("indexing", scipy=scipy, kernel=kernel, serial=serial)


def _is_whole(picks: range | Array, side: int) -> bool:
    return isinstance(picks, range) and picks == range(side)


def _picked(tensor: Tensor, dim: int, picks: range | Array, inner: bool) -> Any:
    side = tensor.shape[dim]
    if _is_whole(picks, side):
        return tensor
    if isinstance(picks, range):
        if picks.step == 1:
            return along(tensor, dim, slice(picks.start, picks.stop))
        picks = np.arange(picks.start, picks.stop, picks.step)  # a step would be compiled in
    if inner:
        # SciPy too leaves the entries in their old order.
        if (storage := thinned(tensor, dim, picks)) is not None:
            return Tensor._wrap(storage)
        require(policy.always)
    return along(tensor, dim, picks)


def _elements(array: Any, rows: Array, columns: Array) -> Any:
    require(rows.shape == columns.shape and rows.dtype.kind == columns.dtype.kind == "i")
    require(rows.size)
    checks = estimates.checking(array)
    require_gain("elements", scipy=30 * rows.size, kernel=60 * rows.size, serial=checks)
    picked = buffers.canonical(array)[rows, columns].to_numpy()
    return buffers.dense_result(picked, array, (1, -1))
