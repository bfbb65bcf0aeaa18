"""What the key of `A[key]` means, for reading and for assigning alike."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rarefy.array.axes import Shape, broadcast_shape, integer
from rarefy.array.tracing import Traced, as_array, is_array_like, to_numpy
from rarefy.base.dtypes import INT32, INT64, Array
from rarefy.base.errors import InvalidError, RangeError, RarefyError
from rarefy.formats.storage import index_type

ALL = slice(None)


class IndexKindError(RarefyError, IndexError, TypeError):
    """Something is not an index. NumPy raises an `IndexError` for that."""


class Key(NamedTuple):
    """A key as two steps: first the plain part, and then the picks by arrays."""

    plain: list[Any]  # an int or a slice for each dimension, and None for each new one
    picks: dict[int, Any]  # by dimension, once the plain part is applied
    place: int  # where the dimensions of the picks start in the result


def parts_of(key: Any) -> list[Any]:
    return [_checked(part) for part in (key if isinstance(key, tuple) else (key,))]


def split(parts: list[Any], shape: Shape) -> Key:
    if not any(map(is_array, parts)):
        return Key(_expanded(parts, shape), {}, 0)
    # Among arrays an integer is one too. If they are apart, their dimensions go first.
    places = [n for n, part in enumerate(parts) if is_array(part) or type(part) is int]
    adjacent = places[-1] - places[0] < len(places)
    plain: list[Any] = []
    picks: dict[int, Any] = {}
    for part in _expanded(parts, shape):
        dim = sum(type(earlier) is not int for earlier in plain)
        if not is_array(part):
            plain.append(part)
        elif part.dtype.kind != "b":
            plain.append(ALL)
            picks[dim] = part
        else:
            plain += [ALL] * part.ndim or [None]
            picks |= enumerate((part if part.ndim else part[None]).nonzero(), dim)
    return Key(plain, picks, min(picks) if adjacent else 0)


def is_array(part: Any) -> bool:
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
    if is_array(part) and part.dtype.kind == "b":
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
    whole = parts[: dots[0]] + [ALL] * (len(shape) - used) + parts[dots[0] + 1 :]
    dim = 0
    for part in whole:
        sides = shape[dim : dim + _width(part)]
        if type(part) is int and not -sides[0] <= part < sides[0]:
            raise RangeError(f"index {part} is out of range for axis {dim} of length {sides[0]}")
        if is_array(part) and part.dtype.kind == "b" and part.shape != sides:
            raise RangeError(f"a mask of shape {part.shape} does not fit the sides {sides}")
        dim += len(sides)
    return whole


def range_of(part: slice, side: int) -> range:
    ends = (part.start, part.stop, part.step)
    start, stop, step = (None if n is None else integer(n, "each part of a slice") for n in ends)
    if step == 0:
        raise InvalidError("a slice's step cannot be 0")
    chosen = range(side)[start:stop:step]
    if len(chosen) > 1:
        return chosen
    return range(chosen.start, chosen.start + 1) if chosen else range(0)


def common_shape(picks: dict[int, Any]) -> Shape:
    try:
        return broadcast_shape([pick.shape for pick in picks.values()])
    except InvalidError as error:
        raise RangeError(f"among the index arrays, {error}") from None


def picked(picks: dict[int, Any], sides: Shape) -> tuple[list[Array], Shape]:
    """The coordinates that each pick stands for, and the shape to which they broadcast."""
    shape = common_shape(picks)
    if 0 in shape:  # as in NumPy, an index that picks nothing is not checked
        return [np.zeros(shape, index_type(sides[dim])) for dim in picks], shape
    return [coordinates(pick, dim, sides[dim]) for dim, pick in picks.items()], shape


def coordinates(indices: Any, dim: int, side: int) -> Array:
    """Checked, and counted from the start."""
    pick = np.asarray(to_numpy(indices))
    extremes = (int(pick.min()), int(pick.max())) if pick.size else ()
    for extreme in extremes:
        if not -side <= extreme < side:
            raise RangeError(f"index {extreme} is out of range for axis {dim} of length {side}")
    if extremes and extremes[0] < 0:
        pick = np.where(pick < 0, pick + np.int64(side), pick)
    return pick if pick.dtype in (INT32, INT64) else pick.astype(index_type(side))
