"""Indexing by arrays, as a product with a tensor that has one entry for each pick."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.algebra.syntax import Keep, Literal, Reduction, Stored
from rarefy.array.axes import broadcast_shape, one_axis
from rarefy.array.formula import Formula, names, read
from rarefy.array.layouts import compressed, storage_order
from rarefy.array.rearranging import along
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import Traced, as_array, is_sparse, to_numpy
from rarefy.construct import from_buffers
from rarefy.convert import copied
from rarefy.dtypes import BOOL, Array
from rarefy.errors import InvalidError, KindError, RangeError
from rarefy.formats.format import at_rank
from rarefy.formats.storage import index_type
from rarefy.tensor import Tensor


def select(array: Any, *picks: Any, dims: tuple[int, ...], place: int) -> Any:
    """`dims` give way to the dimensions of the picks, which start at `place` in the result."""
    try:
        shape = broadcast_shape([pick.shape for pick in picks])
    except InvalidError as error:
        raise RangeError(f"among the index arrays, {error}") from None
    sides = tuple(array.shape[dim] for dim in dims)
    columns = [
        _coordinates(np.broadcast_to(to_numpy(pick), shape), dim, side)
        for pick, dim, side in zip(picks, dims, sides, strict=True)
    ]
    if not is_sparse(array):
        picked = np.moveaxis(to_numpy(array), dims, range(len(dims)))[tuple(columns)]
        return np.moveaxis(picked, range(len(shape)), range(place, place + len(shape)))
    indices, new = names(array.ndim), names(len(shape), "k")
    summed = tuple(indices[dim] for dim in dims)
    rest = [index for index in indices if index not in summed]
    result = (*rest[:place], *new, *rest[place:])
    chosen = Keep(Stored(read(1, *new, *summed)), read(0, *indices), Literal(0))
    # The result is laid out as the operand is, so that picking columns of CSC gives CSC.
    order = [i for d in storage_order(array.format) for i in (new if d in dims else [indices[d]])]
    first = array.format.levels[0]
    format = compressed([result.index(i) for i in dict.fromkeys(order)], first.kind.full)
    formula = Formula(result, Reduction("add", summed, chosen), format=format)
    # Entries move in the same way whatever the fill value, and only zeros leave a sum alone.
    entries = formula(array.with_fill_value(0), _selector(columns, shape + sides))
    if isinstance(entries, Tensor):
        return entries.with_fill_value(array.fill_value)
    return array[tuple(map(int, columns))]


def _coordinates(pick: Array, dim: int, side: int) -> Array:
    for extreme in (int(pick.min()), int(pick.max())) if pick.size else ():
        if not -side <= extreme < side:
            raise RangeError(f"index {extreme} is out of range for axis {dim} of length {side}")
    wide = pick.astype(np.int64)
    return np.where(wide < 0, wide + side, wide).astype(index_type(side))


def _selector(columns: list[Array], shape: tuple[int, ...]) -> Tensor:
    count = columns[0].size
    kinds = ["dense"] * columns[0].ndim + ["compressed"] + ["singleton"] * (len(columns) - 1)
    buffers = [np.arange(count + 1, dtype=index_type(count + 1)), *(c.ravel() for c in columns)]
    return from_buffers(kinds, shape, buffers, np.ones(count, bool))


def nonzero(a: Any) -> tuple[Array, ...]:
    if isinstance(a, Traced):
        raise KindError(
            "under rf.jit a shape cannot depend on the data, as it does with a mask or with "
            "nonzero; use np.where(mask, x, 0)"
        )
    if not a.ndim:
        raise InvalidError("nonzero needs at least one dimension")
    if not is_sparse(a) or a.fill_value != 0:  # then the answer is as large as the array
        return np.nonzero(to_numpy(a))
    return tuple(copied(a, at_rank("coo", a.ndim), BOOL, prune=True).to_coords()[0])


def take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if as_array(indices).dtype.kind == "b":
        indices = as_array(indices).astype(np.int64)
    return reshape(a, -1)[indices] if axis is None else along(as_array(a), axis, indices)


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    length = a.size if axis is None else a.shape[one_axis(axis, a.ndim)]
    try:
        picks = np.repeat(np.arange(length), repeats)
    except (ValueError, TypeError) as error:
        raise InvalidError(f"cannot repeat {length} elements by {repeats!r}: {error}") from None
    return take(a, picks, axis)
