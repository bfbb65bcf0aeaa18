"""Operations on whole lines of a tensor, such as its rows: sorting, medians and running sums.

The notation has no sort, so NumPy orders the stored values. A line's gaps all hold the fill
value, so in sorted order they form one run, of which only the start and the length matter:

    stored  -2 5 -7       sorted  -7 -2 . . . . 5
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, one_axis, some_axes
from rarefy.array.elementwise import cast, without_nan
from rarefy.array.layouts import adaptable, same_number, storage_order
from rarefy.array.methods import Axes
from rarefy.array.rearranging import expand_dims, moveaxis
from rarefy.array.reductions import inexact_type
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import direct, is_sparse, to_numpy
from rarefy.base import dtypes
from rarefy.base.dtypes import Array
from rarefy.core.construct import adopted, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, from_levels
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level


@dataclass(frozen=True)
class Lines:
    """The entries of a tensor, grouped by their coordinates outside some axes."""

    shape: Shape  # of the other dimensions
    length: int  # of each line, gaps included
    heads: Array  # a column for each line that has entries: its coordinates in `shape`
    starts: Array  # where each such line starts among the entries
    counts: Array
    places: Array  # of each entry along the last of the axes
    values: Array
    fill: Any

    @classmethod
    def of(cls, tensor: Tensor, axes: tuple[int, ...]) -> Lines:
        rank = tensor.ndim - len(axes)
        moved = moveaxis(tensor, axes, range(rank, tensor.ndim))
        if any(l.block for l in moved.format.levels) or storage_order(moved.format) != [
            *range(tensor.ndim)
        ]:
            moved = moved.asformat("csf")
        coords, values = moved.to_coords()
        first = np.ones(len(values), bool)
        first[1:] = (coords[:rank, 1:] != coords[:rank, :-1]).any(0)
        starts = np.flatnonzero(first)
        shape, length = moved.shape[:rank], math.prod(moved.shape[rank:])
        counts, heads = np.diff(starts, append=len(values)), coords[:rank, starts]
        return cls(shape, length, heads, starts, counts, coords[-1], values, tensor.fill_value)

    def for_entries(self, of_lines: Array) -> Array:
        return np.repeat(of_lines, self.counts, axis=-1)

    def count(self, condition: Array) -> Array:
        return np.add.reduceat(condition, self.starts, dtype=np.int64)

    def sorted_values(self) -> Array:
        # Two plain sorts, which NumPy vectorises, take a fraction of the time of one lexsort.
        order, total = np.argsort(self.values), len(self.values)
        keys = self.for_entries(np.arange(len(self.starts)) * total)
        keys[order] += np.arange(total)
        keys.sort()
        result: Array = self.values[order[keys % max(total, 1)]]
        return result

    def follow_gaps(self, values: Array) -> Array:
        """Whether each value comes after the fill value in NumPy's order, where nan is last."""
        return np.searchsorted(np.array([self.fill]), values).astype(bool)


def _line_axis(a: Any, axis: int | None) -> tuple[Any, int]:
    return (reshape(a, -1), 0) if axis is None else (a, one_axis(axis, a.ndim))


def sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    source, dim = _line_axis(a, axis)
    return direct(partial(_sorted, dim=dim), source)


def _sorted(a: Any, dim: int) -> Any:
    if not is_sparse(a):
        return np.sort(to_numpy(a), dim)
    lines = Lines.of(a, (dim,))
    values = lines.sorted_values()
    places = np.arange(len(values)) - lines.for_entries(lines.starts)
    places += lines.follow_gaps(values) * lines.for_entries(lines.length - lines.counts)
    coords = list(lines.for_entries(lines.heads))
    coords.insert(dim, places)
    return from_coords(coords, values, a.shape, adaptable(a.format), fill_value=lines.fill)


def argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    """Always stable. A permutation has no gaps, so the result is as large as the dense array."""
    source, dim = _line_axis(a, axis)
    return direct(lambda array: np.argsort(to_numpy(array), dim, stable=True), source)


def median(
    skips_nan: bool,
    a: Any,
    axis: Axes = None,
    *,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    axes = some_axes(axis, a.ndim)
    values = cast(a, inexact_type(a.dtype))
    result = direct(partial(_median, axes=axes, skips_nan=skips_nan), values) if axes else +values
    return expand_dims(result, axes) if keepdims else result


def _median(a: Any, axes: tuple[int, ...], skips_nan: bool) -> Any:
    if not is_sparse(a):
        return (np.nanmedian if skips_nan else np.median)(to_numpy(a), axes)
    lines = Lines.of(a, axes)
    values, nans = lines.sorted_values(), lines.count(np.isnan(lines.values))
    # Once gaps are the majority, more of them change nothing, and their number could overflow.
    gaps = min(lines.length, 2 * len(values) + 1) - lines.counts
    before = lines.counts - lines.count(lines.follow_gaps(values))
    spoiled = nans > 0
    if np.isnan(lines.fill):
        spoiled, gaps = spoiled | (gaps > 0), 0 * gaps
    numbers = lines.counts - nans + gaps

    def at(rank: Array) -> Any:
        stored = values.take(lines.starts + rank - gaps * (rank >= before), mode="clip")
        return np.where((before <= rank) & (rank < before + gaps), lines.fill, stored)

    low, high = at((numbers - 1) // 2), at(numbers // 2)
    with np.errstate(all="ignore"):
        middle = np.where(numbers % 2, low, np.mean([low, high], 0))
    middle[numbers == 0 if skips_nan else spoiled] = np.nan
    fill = lines.fill if lines.length else np.nan
    if not lines.shape:
        return middle[0] if len(middle) else dtypes.convert(fill, a.dtype)
    result = from_coords(lines.heads, middle, lines.shape, "csf", fill_value=fill)
    return result.to_numpy() if result.ndim == 1 else result  # as a matrix's row sums are


def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    source, dim = _line_axis(a, axis)
    wanted = np.zeros(0, a.dtype).sum().dtype if dtype is None else dtypes.element_type(dtype)
    return direct(partial(_running_sums, dim=dim), cast(source, wanted))


def nancumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    return cumsum(without_nan(a, 0), axis, dtype)


def _running_sums(a: Any, dim: int) -> Any:
    """A line with an entry is stored whole. The others stay gaps, if gaps add up to gaps."""
    if a.ndim == 1 or not is_sparse(a) or not same_number(a.fill_value, a.fill_value.item() * 2):
        return np.cumsum(to_numpy(a), dim, a.dtype)
    lines = Lines.of(a, (dim,))
    count = len(lines.starts)
    rows = lines.for_entries(np.arange(count))
    shape, fill = (count, lines.length), lines.fill
    whole = from_coords([rows, lines.places], lines.values, shape, "dense", fill_value=fill)
    sums = np.cumsum(whole.to_numpy(), 1, a.dtype, out=whole.to_numpy())
    *buffers, _ = from_coords(lines.heads, True, lines.shape, "csf")._storage.arrays()
    return adopted(_whole_lines(a.ndim, dim), a.shape, buffers, sums, fill_value=fill)


def _whole_lines(rank: int, dim: int) -> Format:
    others = (Level(COMPRESSED, other) for other in range(rank) if other != dim)
    return from_levels((*others, Level(DENSE, dim)))
