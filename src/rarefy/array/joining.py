"""Concatenation and padding. Both read operands out of range, where there are only gaps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from rarefy.array import spans
from rarefy.array.axes import Shape, integers, one_axis, with_side
from rarefy.array.elementwise import cast
from rarefy.array.formula import Formula, names, read
from rarefy.array.layouts import adaptable, compressed, pays_for, same_number, storage_order
from rarefy.array.rearranging import along, expand_dims
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import as_array, direct, is_sparse, to_numpy
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Stored, apply
from rarefy.core.construct import asarray, from_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Format

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


def concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> Any:
    """The arrays joined along an existing axis. The result is sparse if any of them is.

    It takes its layout and its fill value from the first sparse one.
    """
    parts = _listed(arrays)
    if axis is None:
        parts, axis = [reshape(part, -1) for part in parts], 0
    dim = one_axis(axis, parts[0].ndim)
    for part in parts:
        others = [p.shape[:dim] + p.shape[dim + 1 :] for p in (parts[0], part)]
        if part.ndim != parts[0].ndim or others[0] != others[1]:
            raise InvalidError(
                f"cannot join the shapes {parts[0].shape} and {part.shape} along axis {dim}"
            )
    common = reduce(np.promote_types, (part.dtype for part in parts)) if dtype is None else dtype
    return direct(partial(_concatenated, dim=dim), *(cast(part, common) for part in parts))


def _listed(arrays: Any) -> list[Any]:
    if not np.iterable(arrays):
        raise KindError(f"the arrays to join come in a sequence, not as {type(arrays).__name__}")
    if not (parts := list(map(as_array, arrays))):
        raise InvalidError("there is nothing to join")
    return parts


def _concatenated(*parts: Any, dim: int) -> Any:
    model = next(filter(is_sparse, parts), None)
    if model is None:
        return np.concatenate(list(map(to_numpy, parts)), dim)
    format, fill = adaptable(model.format), model.fill_value
    shape = checked_shape(with_side(model.shape, dim, sum(part.shape[dim] for part in parts)))
    if not all(pays_for(part, part.shape[dim]) for part in parts if is_sparse(part)):
        format = _sparse_along(format, dim)
    pieces = [_entries(part, format, fill) for part in parts]
    if len(pieces) == 1:
        return pieces[0].copy()
    if spans.leading(format) == dim:
        return spans.joined([piece.asformat(format) for piece in pieces], format, shape)
    # In pairs, so that one kernel serves any number of arrays.
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=False)
        pieces = [_pair(a, b, dim, format) for a, b in pairs] + pieces[len(pieces) // 2 * 2 :]
    return pieces[0]


def _sparse_along(format: Format, dim: int) -> Format:
    """Without a first level that is dense over `dim`."""
    first = format.levels[0]
    return (
        compressed(storage_order(format), False) if first.kind.full and first.dim == dim else format
    )


def _entries(part: Any, format: Format, fill: Any) -> Tensor:
    """The elements of `part` that a tensor with this fill value must store."""
    if is_sparse(part) and same_number(part.fill_value, fill):
        return asarray(part)
    return asarray(to_numpy(part), format, fill_value=fill)


def _pair(first: Tensor, second: Tensor, dim: int, format: Format) -> Any:
    if not first.shape[dim] or not second.shape[dim]:
        return (first if first.shape[dim] else second).asformat(format).copy()
    indices = names(first.ndim)
    length = first.shape[dim] + second.shape[dim]
    shifted = Affine.sum([(indices[dim], 1), ("start", -1)])
    early, late = read(0, *indices), read(1, *indices[:dim], shifted, *indices[dim + 1 :])
    sizes, offsets = ((indices[dim], length),), (("start", first.shape[dim]),)
    body = apply("where", Stored(early), early, late)
    return Formula(indices, body, sizes, offsets, format)(first, second)


def stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None) -> Any:
    """Arrays of one shape, joined along a new axis. The result is sparse if any of them is."""
    parts = _listed(arrays)
    if other := [part.shape for part in parts if part.shape != parts[0].shape]:
        raise InvalidError(f"cannot stack the shapes {parts[0].shape} and {other[0]}")
    dim = one_axis(axis, parts[0].ndim + 1)
    return concatenate([direct(partial(_layer, dim=dim), p) for p in parts], dim, dtype=dtype)


def _layer(part: Any, dim: int) -> Any:
    if not is_sparse(part):
        return np.expand_dims(to_numpy(part), dim)
    # The new level is never last and dense, or each layer would store the others' patterns.
    indices = names(part.ndim + 1)
    order = [d + (d >= dim) for d in storage_order(part.format)]
    order.insert(dim, dim)
    format = compressed(order, dim == 0 or part.format.levels[0].kind.full)
    body = read(0, *indices[:dim], *indices[dim + 1 :])
    return Formula(indices, body, ((indices[dim], 1),), format=format)(part)


def vstack(tup: Sequence[Any], *, dtype: Any = None) -> Any:
    rows = [expand_dims(a, range(2 - a.ndim)) if a.ndim < 2 else a for a in _listed(tup)]
    return concatenate(rows, 0, dtype=dtype)


def hstack(tup: Sequence[Any], *, dtype: Any = None) -> Any:
    parts = [part if part.ndim else part[None] for part in _listed(tup)]
    return concatenate(parts, int(parts[0].ndim > 1), dtype=dtype)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    shifts = integers(shift, "a shift")
    if axis is None:
        return reshape(roll(reshape(a, -1), sum(shifts), 0), a.shape)
    axes = integers(axis, "an axis")
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InvalidError(f"cannot pair the shifts {shifts} with the axes {axes}")
    if not shifts or not axes:
        return a.copy()
    for n in range(max(len(shifts), len(axes))):
        dim = one_axis(axes[n % len(axes)], a.ndim)
        cut = -shifts[n % len(shifts)] % max(a.shape[dim], 1)
        a = concatenate([along(a, dim, slice(cut, None)), along(a, dim, slice(cut))], dim)
    return a


def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    """With elements added before and after each dimension, as `np.pad` adds them.

    The modes are constant, edge, reflect, symmetric and wrap. A border that equals the fill
    value stores nothing.
    """
    source = as_array(array)
    widths = [integers(pair, "a width") for pair in _pairs(pad_width, source.ndim, "pad_width")]
    if any(min(pair) < 0 for pair in widths):
        raise InvalidError(f"a width cannot be negative, unlike in {pad_width}")
    shape = checked_shape([side + sum(p) for side, p in zip(source.shape, widths, strict=True)])
    if mode == "constant":
        constants = _pairs(constant_values, source.ndim, "constant_values")
        return direct(partial(_padded, widths=widths, constants=constants, shape=shape), source)
    if mode not in _COPYING_MODES:
        raise InvalidError(f"the modes are constant, {', '.join(_COPYING_MODES)}, not {mode!r}")
    for dim, pair in enumerate(widths):
        if any(pair) and not source.shape[dim]:
            raise InvalidError(f"axis {dim} is empty, so mode {mode} has nothing to pad it with")
        if any(pair):
            side = source.shape[dim]
            ends = np.arange(-pair[0], 0), np.arange(side, side + pair[1])
            before, after = (along(source, dim, _mirrored(end, side, mode)) for end in ends)
            source = concatenate([before, source, after], dim)
    return source if any(map(any, widths)) else source.copy()


def _mirrored(places: dtypes.Array, side: int, mode: str) -> dtypes.Array:
    """For places out of range, those whose elements a copying mode puts there."""
    if mode == "edge" or side == 1:
        return places.clip(0, side - 1)
    if mode == "wrap":
        return places % side
    laps, rest = np.divmod(places, side - (mode == "reflect"))
    return np.where(laps % 2, side - 1 - rest, rest)


def _pairs(given: Any, rank: int, what: str) -> list[Any]:
    try:
        pairs = np.broadcast_to(given, (rank, 2))
    except ValueError:
        pairs = None
    if pairs is None or pairs.dtype.name not in dtypes.NAMES:
        raise InvalidError(f"{what} is a number, a pair, or a pair for each axis, not {given!r}")
    return list(pairs)


def _padded(array: Any, widths: list[Shape], constants: list[Any], shape: Shape) -> Any:
    if not is_sparse(array):
        return np.pad(to_numpy(array), widths, constant_values=constants) if shape else array
    borders = [[dtypes.convert(value, array.dtype) for value in pair] for pair in constants]
    if all(same_number(value, array.fill_value) for pair in borders for value in pair):
        return _shifted(array, [before for before, _ in widths], shape)
    for dim, (pair, values) in enumerate(zip(widths, borders, strict=True)):
        before, after = (_border(array, dim, *side) for side in zip(pair, values, strict=True))
        array = _concatenated(before, array, after, dim=dim)
    return array


def _shifted(tensor: Tensor, starts: list[int], shape: Shape) -> Any:
    indices, offsets = names(len(shape)), names(len(shape), "start")
    subscripts = (Affine.sum([(i, 1), (o, -1)]) for i, o in zip(indices, offsets, strict=True))
    sizes, given = tuple(zip(indices, shape, strict=True)), tuple(zip(offsets, starts, strict=True))
    format = adaptable(tensor.format)
    if not pays_for(tensor, shape[dim := format.levels[0].dim]):
        format = _sparse_along(format, dim)
    return Formula(indices, read(0, *subscripts), sizes, given, format)(tensor)


def _border(tensor: Tensor, dim: int, width: int, value: Any) -> Tensor:
    shape = with_side(tensor.shape, dim, width)
    format, fill = adaptable(tensor.format), tensor.fill_value
    if width and not same_number(value, fill):
        gaps = from_coords([], [], shape, dtype=tensor.dtype, fill_value=value)
        return asarray(gaps.to_numpy(), format, fill_value=fill)
    return from_coords([], [], shape, format, dtype=tensor.dtype, fill_value=fill)
