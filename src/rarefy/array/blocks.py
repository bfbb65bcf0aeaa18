"""Matrices made of blocks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from rarefy.array.axes import Shape
from rarefy.array.layouts import compressed, is_affordable, storage_order
from rarefy.array.selection import unlike
from rarefy.array.tracing import as_array, direct, is_sparse
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.storage import index_type


def block(blocks: Sequence[Sequence[Any]]) -> Any:
    """A sparse matrix from rows of blocks, in which None stands for zeros.

    The blocks of a row have one height, and those of a column one width. It has the orientation
    of the first sparse block, as CSR or CSC does.
    """
    rows = _items(blocks)
    if not any(isinstance(row, list | tuple) or _holds_objects(row) for row in rows):
        rows = [rows]
    grid = [[None if part is None else _matrix(part) for part in _items(row)] for row in rows]
    if len({len(row) for row in grid}) > 1:
        raise InvalidError(f"the rows have {[len(row) for row in grid]} blocks; they need the same")
    tops, lefts = _starts(grid, 0), _starts(list(zip(*grid, strict=True)), 1)
    placed = [
        (part, (top, left))
        for row, top in zip(grid, tops, strict=False)
        for part, left in zip(row, lefts, strict=False)
        if part is not None
    ]
    return _place(placed, (tops[-1], lefts[-1]))


def block_diag(blocks: Sequence[Any]) -> Any:
    """A sparse matrix with these blocks along its diagonal, and zeros elsewhere."""
    parts = list(map(_matrix, _items(blocks)))
    tops, lefts = (list(accumulate((p.shape[d] for p in parts), initial=0)) for d in (0, 1))
    corners = zip(tops, lefts, strict=True)
    return _place(list(zip(parts, corners, strict=False)), (tops[-1], lefts[-1]))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _items(blocks: Any) -> list[Any]:
    if not np.iterable(blocks) or (hasattr(blocks, "shape") and type(blocks) is not np.ndarray):
        raise KindError(f"blocks come in a list, not as a {type(blocks).__name__}")
    return list(blocks)


def _matrix(value: Any) -> Any:
    """As in NumPy, a vector is one row, and a number is a block of one element."""
    array = as_array(value)
    if array.ndim > 2:
        raise InvalidError(f"a block has at most two dimensions, unlike one of shape {array.shape}")
    return array if array.ndim == 2 else array[(None,) * (2 - array.ndim)]


def _starts(lines: Sequence[Sequence[Any]], dim: int) -> list[int]:
    """Where each row or column of blocks starts, and where the last one ends."""
    starts = [0]
    for n, line in enumerate(lines):
        sides = sorted({part.shape[dim] for part in line if part is not None}) or [0]
        if len(sides) > 1:
            name, measure = (("row", "heights"), ("column", "widths"))[dim]
            raise InvalidError(f"the blocks in {name} {n} have the {measure} {sides}")
        starts.append(starts[-1] + sides[0])
    return starts


def _place(placed: list[tuple[Any, tuple[int, int]]], shape: Shape) -> Any:
    if not placed:
        raise InvalidError("there are no blocks")
    parts, corners = zip(*placed, strict=True)
    return direct(partial(_blocks, corners=corners, shape=checked_shape(shape)), *parts)


def _blocks(*parts: Any, corners: Sequence[tuple[int, int]], shape: Shape) -> Tensor:
    dtype = reduce(np.promote_types, {part.dtype for part in parts})
    model = next(filter(is_sparse, parts), None)
    covered = sum(part.size for part in parts) == shape[0] * shape[1]
    fill = model.fill_value if model is not None and covered else 0
    # A sparse block keeps its stored zeros.
    pieces = [
        part.to_coords() if is_sparse(part) and part.fill_value == fill else unlike(part, fill)
        for part in parts
    ]
    values = np.concatenate([values for _, values in pieces], dtype=dtype)
    coords, end = np.empty((2, len(values)), index_type(max(shape))), 0
    for (at, _), corner in zip(pieces, np.array(corners)[..., None], strict=True):
        np.add(at, corner, out=coords[:, end : (end := end + at.shape[1])])
    order = [0, 1] if model is None else storage_order(model.format)
    format = compressed(order, is_affordable(shape[order[0]], len(values)))
    return from_coords(coords, values, shape, format, fill_value=fill)
