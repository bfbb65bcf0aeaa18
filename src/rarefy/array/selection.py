"""Indexing by arrays, as a gather: `A[rows]` is `B[k,j] = A[rows[k], j]`."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from rarefy.array.axes import Shape, broadcast_shape, integer, integers, one_axis, with_side
from rarefy.array.formula import Formula, names, operand_name, read, read_broadcast
from rarefy.array.keys import common_shape, coordinates, picked
from rarefy.array.layouts import compressed, pays_for, same_number, storage_order
from rarefy.array.rearranging import along, broadcast_to, expand_dims, moveaxis
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import Traced, as_array, direct, is_sparse, perform, to_numpy
from rarefy.base.dtypes import BOOL, Array
from rarefy.base.errors import InvalidError, KindError, RangeError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Keep, Literal, Sampled, TopK, element
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, at_rank, is_dense
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, entries, index_type
from rarefy.runtime.convert import copied, reformat


def select(array: Any, *picks: Any, dims: tuple[int, ...], place: int) -> Any:
    """`dims` give way to the dimensions of the picks, which start at `place` in the result."""
    columns, shape = picked(dict(zip(dims, picks, strict=True)), array.shape)
    if not is_sparse(array):
        chosen = np.moveaxis(to_numpy(array), dims, range(len(dims)))[tuple(columns)]
        return np.moveaxis(chosen, range(len(shape)), range(place, place + len(shape)))
    if not shape and len(dims) == array.ndim:
        return array[tuple(map(int, columns))]
    formula = _gather(array.format, dims, _unit_axes(columns), place)
    if axes := _own_axes(columns, shape):
        # As from np.ix_. One dimension at a time, the picks need not be paired with one another.
        for dim in filter(dims.__contains__, storage_order(array.format)):
            array = select(array, columns[dims.index(dim)].ravel(), dims=(dim,), place=dim)
        return moveaxis(array, dims, [place + axis for axis in axes]).asformat(formula.format)
    one_vector = (len(dims), len(shape), place) == (1, 1, dims[0])
    if one_vector and (storage := thinned(array, dims[0], columns[0])) is not None:
        return Tensor._wrap(reformat(storage, storage.format))
    return formula(array, *columns)


def fused_select(array: Any, picks: dict[int, Any], place: int) -> Any:
    """Under `jit`, picks from a dense array are read where they are used, and never stored."""
    common_shape(picks)
    columns = [
        direct(partial(coordinates, dim=dim, side=array.shape[dim]), pick)
        for dim, pick in picks.items()
    ]
    formula = _gather(at_rank("dense", array.ndim), tuple(picks), _unit_axes(columns), place)
    return perform(formula, array, *columns)


def _unit_axes(columns: list[Any]) -> tuple[Shape, ...]:
    """All that broadcasting depends on, so that one formula serves picks of any length."""
    return tuple(tuple(min(side, 2) or 2 for side in column.shape) for column in columns)


@lru_cache(maxsize=256)
def _gather(
    format: Format, dims: tuple[int, ...], shapes: tuple[Shape, ...], place: int
) -> Formula:
    shape = broadcast_shape(shapes)
    indices, new = names(len(storage_order(format))), names(len(shape), "k")
    picks = {dim: read_broadcast(n + 1, shapes[n], new, shape) for n, dim in enumerate(dims)}
    rest = [index for dim, index in enumerate(indices) if dim not in picks]
    result = (*rest[:place], *new, *rest[place:])
    body = element(operand_name(0), *(picks.get(dim, index) for dim, index in enumerate(indices)))
    if is_dense(format):
        return Formula(result, body)
    # The result is laid out as the operand is, so that picking columns of CSC gives CSC.
    order = [i for d in storage_order(format) for i in (new if d in dims else [indices[d]])]
    layout = compressed([result.index(i) for i in dict.fromkeys(order)], format.levels[0].kind.full)
    return Formula(result, body, format=layout)


def _rises(column: Array) -> bool:
    return bool((column[1:] > column[:-1]).all())


def thinned(tensor: Tensor, dim: int, picks: Array) -> Storage | None:
    """Distinct picks along the innermost level, or None where a gather would serve better.

    One pass keeps the picked entries and a second renumbers them, so neither has to sort.
    The result is raw unless the picks rise.
    """
    format, side = tensor.format, tensor.shape[dim]
    if dim != format.levels[-1].dim or len(format.levels) < 2:
        return None
    plain = compressed(storage_order(format), format.levels[0].kind.full)
    if format.levels != plain.levels:
        return None
    if not len(picks) or side > max(4 * tensor.nnz, 1 << 16):
        return None
    picks = coordinates(picks, dim, side)
    numbers = np.full(side, -1, index_type(len(picks)))
    numbers[picks] = np.arange(len(picks))
    if np.count_nonzero(wanted := numbers >= 0) < len(picks):
        return None
    keep, renumber = _thinning(plain, dim)
    kept = tensor.with_fill_value(0)
    kept = kept.copy() if len(picks) == side else keep(kept, wanted)
    storage = kept._storage
    last = Buffers(storage.levels[-1].positions, renumber(kept, numbers).values)
    return storage._replace(
        shape=with_side(tensor.shape, dim, len(picks)),
        levels=(*storage.levels[:-1], last),
        fill=tensor.fill_value,
        raw=not _rises(picks),
    )


@lru_cache(maxsize=256)
def _thinning(format: Format, dim: int) -> tuple[Formula, Formula]:
    indices = names(len(format.levels))
    entry, table = read(0, *indices), read(1, indices[dim])
    return (
        Formula(indices, Keep(table, entry, Literal(False)), format=format),
        Formula(indices, Sampled(entry, table), format=format),
    )


def _own_axes(columns: list[Array], shape: Shape) -> list[int]:
    """The one axis along which each of several picks varies, if no two have the same."""
    if not 1 < len(columns) == len(shape):
        return []
    if any(column.size < 2 or column.size not in column.shape for column in columns):
        return []
    axes = [len(shape) - column.ndim + column.shape.index(column.size) for column in columns]
    return axes if len(set(axes)) == len(axes) else []


def topk(A: Any, k: int, axis: int = -1) -> Any:
    """The `k` largest stored entries along an axis, where they are. The others become gaps.

    Of equal entries the first ones stay, and nan is the largest.
    """
    A, count = as_array(A), integer(k, "k")
    if count < 0:
        raise InvalidError(f"k is {count}, but must be at least 0")
    indices = names(A.ndim)
    kept = TopK(indices[one_axis(axis, A.ndim)], Affine.of("count"), read(0, *indices))
    return perform(Formula(indices, kept, offsets=(("count", count),)), A)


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
    return tuple(entries(copied(a._storage, at_rank("coo", a.ndim), BOOL, prune=True))[0])


def unlike(array: Any, fill: Any) -> tuple[Array, Array]:
    """The coordinates, a row for each dimension, and the values of all that differs from `fill`."""

    def differs(values: Array) -> Array:
        return np.asarray(values != fill if fill == fill else values == values)

    if is_sparse(array) and same_number(array.fill_value, fill):
        at, values = array.to_coords()
        kept = differs(values)
        return (at, values) if kept.all() else (at[:, kept], values[kept])
    kept = differs(elements := to_numpy(array))
    return np.argwhere(kept).T, elements[kept]


def take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    source, dim = (reshape(a, -1), 0) if axis is None else (as_array(a), axis)
    if as_array(indices).dtype.kind == "b":
        indices = as_array(indices).astype(np.int64)
    if mode not in ("raise", "wrap", "clip"):
        raise InvalidError(f"the modes are raise, wrap and clip, not {mode!r}")
    if mode != "raise" and (side := source.shape[one_axis(dim, source.ndim)]) and np.size(indices):
        picks = as_array(indices).astype(np.int64)
        indices = picks % side if mode == "wrap" else picks.clip(0, side - 1)
    return along(source, dim, indices)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    source, picks = reshape(arr, -1) if axis is None else as_array(arr), as_array(indices)
    dim = one_axis(axis or 0, source.ndim)
    if picks.dtype.kind not in "iu":
        raise RangeError(f"the indices are integers, not {picks.dtype}")
    if picks.ndim != source.ndim:
        raise InvalidError(f"indices of shape {picks.shape} do not fit the shape {source.shape}")
    if type(source) is np.ndarray:
        return direct(lambda chosen: np.take_along_axis(source, to_numpy(chosen), dim), picks)
    if picks.size == picks.shape[dim]:  # every line picks the same, so no other side is listed
        return along(source, dim, reshape(picks, -1))
    grid = np.ix_(*map(np.arange, with_side(source.shape, dim, 0)))
    return source[(*grid[:dim], picks, *grid[dim + 1 :])]


def tile(A: Any, reps: Any) -> Any:
    counts = integers(reps, "a number of repeats")
    if min(counts, default=0) < 0:
        raise InvalidError(f"a number of repeats cannot be negative, unlike in {counts}")
    source = expand_dims(A, range(max(len(counts) - A.ndim, 0)))
    for dim, times in enumerate(counts, source.ndim - len(counts)):
        if times != 1:
            source = direct(partial(_stretched, dim=dim, times=times, whole=True), source)
    return source


def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    source, dim = (reshape(a, -1), 0) if axis is None else (a, one_axis(axis, a.ndim))
    length = source.shape[dim]
    if is_sparse(source) and isinstance(repeats, int | np.integer) and repeats >= 0:
        return direct(partial(_stretched, dim=dim, times=integer(repeats, "repeats")), source)
    try:
        picks = np.repeat(np.arange(length), repeats)
    except (ValueError, TypeError) as error:
        raise InvalidError(f"cannot repeat {length} elements by {repeats!r}: {error}") from None
    return along(source, dim, picks)


def _stretched(tensor: Any, dim: int, times: int, whole: bool = False) -> Any:
    """With each element along `dim` repeated, or else the `whole` side."""
    length = tensor.shape[dim]
    if not is_sparse(tensor) or (pays_for(tensor, length) and pays_for(tensor, times)):
        return along(tensor, dim, (np.tile if whole else np.repeat)(np.arange(length), times))
    # A pick for each element would cost more than the entries do.
    added = dim if whole else dim + 1
    layers = expand_dims(tensor, added)
    layers = broadcast_to(layers, with_side(layers.shape, added, times))
    format = compressed(storage_order(tensor.format), tensor.format.levels[0].kind.full)
    return reshape(layers, with_side(tensor.shape, dim, length * times)).asformat(format)
