"""Operations that read one array through other subscripts."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.array.axes import broadcast_shape, integer, integers, one_axis, some_axes
from rarefy.array.formula import Formula, names, read, read_broadcast
from rarefy.array.layouts import relabelled
from rarefy.array.methods import Axes
from rarefy.array.tracing import Traced, as_array, is_sparse, perform
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Literal, apply
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import as_format


def transpose(a: Any, axes: Any = None) -> Any:
    order = tuple(reversed(range(a.ndim))) if axes is None else some_axes(axes, a.ndim)
    if len(order) != a.ndim:
        raise InvalidError(f"the axes {axes} do not name each of the {a.ndim} dimensions")
    if isinstance(a, Traced):
        indices = names(a.ndim)
        return perform(Formula(tuple(indices[dim] for dim in order), read(0, *indices)), a)
    if not isinstance(a, Tensor):
        return a.transpose(order)
    levels = [level._replace(dim=order.index(level.dim)) for level in a.format.levels]
    return relabelled(a, levels, tuple(a.shape[dim] for dim in order))


def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    first, second = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    return transpose(a, [{first: second, second: first}.get(dim, dim) for dim in range(a.ndim)])


def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    moved, places = some_axes(source, a.ndim), some_axes(destination, a.ndim)
    if len(moved) != len(places):
        raise InvalidError(f"cannot move the axes {source} to the places {destination}")
    rest = (dim for dim in range(a.ndim) if dim not in moved)
    order = [moved[places.index(n)] if n in places else next(rest) for n in range(a.ndim)]
    return transpose(a, order)


def expand_dims(a: Any, axis: Any) -> Any:
    rank = a.ndim + len(integers(axis, "an axis"))
    added = some_axes(axis, rank)
    return a[tuple(None if dim in added else slice(None) for dim in range(rank))]


def squeeze(a: Any, axis: Axes = None) -> Any:
    units = [dim for dim, side in enumerate(a.shape) if side == 1]
    dropped = units if axis is None else some_axes(axis, a.ndim)
    if not set(dropped) <= set(units):
        raise InvalidError(f"cannot squeeze axis {axis} of shape {a.shape}: its length is not 1")
    return a[tuple(0 if dim in dropped else slice(None) for dim in range(a.ndim))]


def flip(m: Any, axis: Axes = None) -> Any:
    flipped = some_axes(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if dim in flipped else 1) for dim in range(m.ndim))]


def along(array: Any, axis: int, key: Any) -> Any:
    """`array` indexed by `key` in one dimension."""
    return array[(slice(None),) * one_axis(axis, array.ndim) + (key,)]


def diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    if integer(n, "n") < 0:
        raise InvalidError(f"the order of a difference cannot be {n}")
    subtract = np.not_equal if a.dtype.kind == "b" else np.subtract
    for _ in range(n):
        a = subtract(along(a, axis, slice(1, None)), along(a, axis, slice(-1)))
    return a


def broadcast_to(array: Any, shape: Any) -> Any:
    """The array stretched to `shape`. Unlike in NumPy, each repeated entry is stored."""
    source, sides = as_array(array), checked_shape(shape)
    if broadcast_shape([source.shape, sides]) != sides:
        raise InvalidError(f"the shape {source.shape} does not broadcast to {sides}")
    if isinstance(source, np.ndarray | np.generic):
        return np.broadcast_to(source, sides)
    indices = names(len(sides))
    body = read_broadcast(0, source.shape, indices, sides)
    # One gap stretches to gaps. That is how Dask makes the chunks of `zeros_like`.
    format = as_format("csf") if sides and source.size == 1 and is_sparse(source) else None
    sizes = tuple(zip(indices, sides, strict=True))
    return perform(Formula(indices, body, sizes, format=format), source)


def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    arrays = list(map(as_array, args))
    shape = broadcast_shape([array.shape for array in arrays])
    return tuple(a if a.shape == shape else broadcast_to(a, shape) for a in arrays)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Axes = None, *, writeable: bool = False
) -> Any:
    """Each window as new last dimensions. Unlike in NumPy, each repeated entry is stored."""
    widths = integers(window_shape, "a window's side")
    dims = (
        range(x.ndim) if axis is None else [one_axis(n, x.ndim) for n in integers(axis, "an axis")]
    )
    if len(widths) != len(dims):
        raise InvalidError(f"a window of shape {widths} cannot slide along {len(dims)} axes")
    if writeable:
        raise InvalidError("the windows of a Tensor are a copy, so they cannot be writeable")
    places, taps = names(x.ndim), names(len(widths), "p")
    sides, subscripts = list(x.shape), list(map(Affine.of, places))
    for dim, tap, width in zip(dims, taps, widths, strict=True):
        if not 0 <= width <= sides[dim]:
            raise InvalidError(f"a window of {width} does not fit a side of {sides[dim]}")
        sides[dim] -= width - 1
        subscripts[dim] += Affine.of(tap)
    sizes = tuple(zip(places + taps, (*sides, *widths), strict=True))
    return perform(Formula(places + taps, read(0, *subscripts), sizes), x)


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """The diagonal `offset` above the main one of two dimensions, as the last dimension."""
    source, shift = as_array(a), integer(offset, "an offset")
    rows, columns = some_axes((axis1, axis2), source.ndim)
    starts = {rows: max(-shift, 0), columns: max(shift, 0)}
    length = max(min(source.shape[dim] - start for dim, start in starts.items()), 0)
    indices = names(source.ndim)
    subscripts = [Affine.of("d" if dim in starts else i) for dim, i in enumerate(indices)]
    offsets: tuple[tuple[str, int], ...] = ()
    if shift and length:
        subscripts[columns if shift > 0 else rows] += Affine.of("start")
        offsets = (("start", abs(shift)),)
    kept = (*(i for dim, i in enumerate(indices) if dim not in starts), "d")
    return perform(Formula(kept, read(0, *subscripts), (("d", length),), offsets), source)


def tril(m: Any, k: int = 0) -> Any:
    """The elements on and below the diagonal `k` of the last two dimensions. The rest are 0."""
    return _triangle("less_equal", m, k)


def triu(m: Any, k: int = 0) -> Any:
    """The elements on and above the diagonal `k` of the last two dimensions. The rest are 0."""
    return _triangle("greater_equal", m, k)


def _triangle(comparison: str, m: Any, k: int) -> Any:
    source = as_array(m)
    if not source.ndim:
        raise InvalidError("a triangle needs at least one dimension")
    if source.ndim == 1:
        source = broadcast_to(source, source.shape * 2)
    indices = names(source.ndim)
    shift = min(max(integer(k, "k"), -source.shape[-2]), source.shape[-1])
    row = Affine.of(indices[-2]) + (Affine.of("k") if shift else 0)
    inside = apply(comparison, IndexValue(Affine.of(indices[-1])), IndexValue(row))
    body = apply("where", inside, read(0, *indices), Literal(source.dtype.type(0)))
    return perform(Formula(indices, body, (), (("k", shift),) if shift else ()), source)
