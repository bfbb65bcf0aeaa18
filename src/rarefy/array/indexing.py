"""`A[...]` with NumPy's meaning."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np

from rarefy.array import spans
from rarefy.array.axes import Shape, integer
from rarefy.array.formula import Formula, read
from rarefy.array.layouts import compressed, storage_order
from rarefy.array.selection import nonzero, select
from rarefy.array.tracing import Traced, as_array, direct, is_array_like, perform, to_numpy
from rarefy.base.errors import InvalidError, RangeError, RarefyError
from rarefy.compiler.algebra.affine import Affine
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format

_ALL = slice(None)


class IndexKindError(RarefyError, IndexError, TypeError):
    """Something is not an index. NumPy raises an `IndexError` for that."""


def getitem(array: Any, key: Any) -> Any:
    parts = [_checked(part) for part in (key if isinstance(key, tuple) else (key,))]
    if not any(map(_is_array, parts)):
        return _sliced(array, _expanded(parts, array.shape))
    # Among arrays an integer is one too. If they are apart, their dimensions go first.
    places = [n for n, part in enumerate(parts) if _is_array(part) or type(part) is int]
    adjacent = places[-1] - places[0] < len(places)
    plain: list[Any] = []
    picks: dict[int, Any] = {}  # by dimension, once the plain part is applied
    for part in _expanded(parts, array.shape):
        dim = sum(type(earlier) is not int for earlier in plain)
        if not _is_array(part):
            plain.append(part)
        elif part.dtype.kind != "b":
            plain.append(_ALL)
            picks[dim] = part
        else:
            plain += [_ALL] * part.ndim or [None]
            picks |= enumerate(nonzero(part if part.ndim else part[None]), dim)
    if any(part != _ALL for part in plain):
        array = _sliced(array, plain)
    place = min(picks) if adjacent else 0
    return direct(partial(select, dims=tuple(picks), place=place), array, *picks.values())


def _is_array(part: Any) -> bool:
    return type(part) is not int and hasattr(part, "shape")


def _checked(part: Any) -> Any:
    """An int, a slice, None, an ellipsis, or an array of integers or booleans."""
    if part is None or part is ... or type(part) in (int, slice):
        return part
    if isinstance(part, np.integer):
        return int(part)
    if isinstance(part, range) or (isinstance(part, list | tuple) and not part):
        return np.array(part, np.int64)
    if is_array_like(part):
        array = as_array(part)
        if array.dtype.kind == "b" or (array.dtype.kind in "iu" and type(array) is Traced):
            return array
        if array.dtype.kind in "iu":
            return to_numpy(array) if array.ndim else int(array)
    elif hasattr(part, "__index__"):
        return integer(part, "an index")
    raise IndexKindError(
        "an index is an integer, a slice, None, an ellipsis, or an array of integers or "
        f"booleans, not {part!r}"
    )


def _width(part: Any) -> int:
    """The number of dimensions that a part of a key applies to."""
    if _is_array(part) and part.dtype.kind == "b":
        return len(part.shape)
    return part is not None and part is not ...


def _expanded(parts: list[Any], shape: Shape) -> list[Any]:
    """With full slices for the ellipsis and for the dimensions left out."""
    dots = [n for n, part in enumerate(parts) if part is ...] or [len(parts)]
    used = sum(map(_width, parts))
    if len(dots) > 1:
        raise RangeError("an index can have only one ellipsis")
    if used > len(shape):
        raise RangeError(f"{used} indices are too many for a tensor of shape {shape}")
    whole = parts[: dots[0]] + [_ALL] * (len(shape) - used) + parts[dots[0] + 1 :]
    dim = 0
    for part in whole:
        sides = shape[dim : dim + _width(part)]
        if type(part) is int and not -sides[0] <= part < sides[0]:
            raise RangeError(f"index {part} is out of range for axis {dim} of length {sides[0]}")
        if _is_array(part) and part.dtype.kind == "b" and part.shape != sides:
            raise RangeError(f"a mask of shape {part.shape} does not fit the sides {sides}")
        dim += len(sides)
    return whole


def _sliced(array: Any, parts: list[Any]) -> Any:
    if type(array) is Tensor and None not in parts and (part := _span(array, parts)) is not None:
        return part
    indices: list[str] = []
    subscripts: list[Affine[str]] = []
    sizes: list[tuple[str, int]] = []
    offsets: list[tuple[str, int]] = []
    for part in parts:
        index, dim = f"i{len(indices)}", len(subscripts)
        if part is None:
            indices.append(index)
            sizes.append((index, 1))
            continue
        side, start = array.shape[dim], Affine.of(f"start{dim}")
        if type(part) is int:
            subscripts.append(start)
            offsets.append((f"start{dim}", part % side))
            continue
        indices.append(index)
        chosen = _chosen(part, side)
        subscripts.append(Affine.of(index) * chosen.step)
        if chosen != range(side):
            subscripts[-1] += start
            sizes.append((index, len(chosen)))
            offsets.append((f"start{dim}", chosen.start))
    formula = Formula(tuple(indices), read(0, *subscripts), tuple(sizes), tuple(offsets))
    return perform(formula, array)


def _span(tensor: Tensor, parts: list[Any]) -> Any:
    """What the key picks, if that lies in one piece in the buffers."""
    shape = tensor.shape
    if slice not in map(type, parts):
        return spans.element(tensor, [at % side for at, side in zip(parts, shape, strict=True)])
    dim = spans.leading(tensor.format)
    if dim is None or any(part != _ALL for part in parts[:dim] + parts[dim + 1 :]):
        return None
    if type(parts[dim]) is int:
        is_row = len(shape) == 2 and not tensor.format.levels[1].kind.full
        return spans.row(tensor, parts[dim] % shape[dim]) if is_row else None
    chosen = _chosen(parts[dim], shape[dim])
    if chosen.step != 1 or len(chosen) == shape[dim] or not _kept_by_slices(tensor.format):
        return None
    return spans.cut(tensor, chosen.start, chosen.stop)


@lru_cache(maxsize=256)
def _kept_by_slices(format: Format) -> bool:
    """True if a kernel, as under `jit`, would give a slice these same levels."""
    order = storage_order(format)
    plain = compressed(order, format.levels[0].kind.full)
    return format.levels == plain.levels and (len(order) == 2 or order == sorted(order))


def _chosen(part: slice, side: int) -> range:
    ends = (part.start, part.stop, part.step)
    start, stop, step = (None if n is None else integer(n, "each part of a slice") for n in ends)
    if step == 0:
        raise InvalidError("a slice's step cannot be 0")
    chosen = range(side)[start:stop:step]
    if len(chosen) > 1:
        return chosen
    return range(chosen.start, chosen.start + 1) if chosen else range(0)
