"""`A[key] = value` with NumPy's meaning.

One kernel drops the entries that the key selects, and merges in those of the value.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from rarefy.array import spans, views
from rarefy.array.axes import Shape, broadcast_shape
from rarefy.array.elementwise import where
from rarefy.array.formula import Formula, names, read
from rarefy.array.keys import ALL, is_array, parts_of, split
from rarefy.array.layouts import adaptable, compressed, same_number, storage_order
from rarefy.array.regions import Region, region
from rarefy.array.selection import unlike
from rarefy.array.tracing import (
    Traced,
    as_operand,
    direct,
    is_array_like,
    is_sparse,
    is_weak,
    to_numpy,
    value_of,
)
from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.syntax import Keep, Literal, Node, Stored, apply
from rarefy.core.construct import asarray, from_coords
from rarefy.core.operands import update
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.runtime import budget


class TooLargeError(InvalidError, OverflowError):
    """A Python integer does not fit in the element type. NumPy raises an `OverflowError`."""


def setitem(target: Any, key: Any, value: Any) -> None:
    parts, value = parts_of(key), _operand(value, target.dtype)
    if type(target) is Traced:
        return _record(target, parts, value)
    if Traced in map(type, (*parts, value)):
        raise KindError(
            "under rf.jit, a tensor that is not traced cannot be assigned to; pass it as an "
            "argument, or make it with rf.zeros or np.zeros_like"
        )
    if not target.values.flags.writeable:
        raise InvalidError("the target of the assignment is read-only")
    if not is_sparse(target):
        return _write(target.to_numpy(), parts, value)
    if not _overwrite_entry(target, parts, value):
        update(target, _replaced(target, parts, value)._storage)


def _operand(value: Any, dtype: DType) -> Any:
    """An array of any type, or Python's numbers as an array of the target's type."""
    if not (is_array_like(value) or isinstance(value, range)):
        raise KindError(f"the value to assign is a number or an array, not {type(value).__name__}")
    if not isinstance(value, int | float | complex | list | tuple | range):
        return as_operand(value)
    if isinstance(value, list | tuple) and any(type(item) in (Tensor, Traced) for item in value):
        return np.stack(value)
    try:
        return np.array(value, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        kinds = {OverflowError: TooLargeError, TypeError: KindError}
        raise kinds.get(type(error), InvalidError)(
            f"cannot assign this to {dtype}: {error}"
        ) from None


def _record(target: Traced, parts: list[Any], value: Any) -> None:
    if is_weak(target):
        raise KindError("a number has no elements to assign to")
    target._value.changed_views.pop(id(value), None)  # the last step of `x[key] += y`
    if views.bases(value_of(target)):
        raise KindError(
            "under rf.jit, assigning to a slice, a transpose or a new shape would not reach the "
            "dense array that it is a view of; assign to that array, or to a copy of the view"
        )
    # The arrays in the key change from call to call, and its other parts are fixed.
    fixed = [np.ndarray if is_array(part) else part for part in parts]
    function = partial(_assignment, fixed=fixed)
    # Every name for the target sees the change, as it would without tracing.
    target._value = value_of(direct(function, target, value, *filter(is_array, parts)))


def _assignment(array: Any, value: Any, *arrays: Any, fixed: list[Any]) -> Any:
    """A copy of `array` in which the key has been assigned."""
    given = iter(arrays)
    parts = parts_of(tuple(next(given) if part is np.ndarray else part for part in fixed))
    value = _operand(value, array.dtype)
    if is_sparse(array):
        return _replaced(array, parts, value)
    _write(elements := np.array(to_numpy(array)), parts, value)
    return elements


def _write(elements: Array, parts: list[Any], value: Any) -> None:
    shape = region(split(parts, elements.shape), elements.shape).shape
    fitted = _fitted(asarray(value, dtype=elements.dtype), shape)
    elements[tuple(map(to_numpy, parts))] = fitted.to_numpy()


def _overwrite_entry(tensor: Tensor, parts: list[Any], value: Any) -> bool:
    """One element needs no kernel if it is stored and stays so, or is a gap and stays one."""
    if is_sparse(value) or value.ndim or [type(part) for part in parts] != [int] * tensor.ndim:
        return False
    key, number = split(parts, tensor.shape), asarray(value, dtype=tensor.dtype).values[0]
    at = spans.position(tensor, [n % side for n, side in zip(key.plain, tensor.shape, strict=True)])
    if (at is None) != same_number(number, tensor.fill_value):
        return False
    if at is not None:
        tensor.values[at] = number
    return True


def _replaced(tensor: Tensor, parts: list[Any], value: Any) -> Tensor:
    """The sparse tensor after the assignment, with values of its own."""
    value = asarray(value, dtype=tensor.dtype)
    if value.size == 1 and len(parts) == 1 and _takes_the_gaps(parts[0], tensor):
        result: Tensor = where(parts[0], value.to_numpy().ravel()[0], tensor)
        return result.asformat(_plain(tensor.format)).prune().asformat(tensor.format)
    selected = region(split(parts, tensor.shape), tensor.shape)
    value = _fitted(value, selected.shape)
    if 0 in selected.shape:
        return tensor.copy()
    if _is_everything(parts) and (is_sparse(value) or value.size == 1):
        # No gap is left as it was, so the gaps may take on another meaning and need not be stored.
        fill = value.fill_value if is_sparse(value) else value.values[0]
        tensor = from_coords(
            [], [], tensor.shape, tensor.format, dtype=tensor.dtype, fill_value=fill
        )
    at, values = _spread(*unlike(value, tensor.fill_value), value.shape, selected.shape)
    coords, kept = selected.place(at)
    format = _plain(tensor.format)
    new = from_coords([row[kept] for row in coords], values[kept], tensor.shape, format)
    covered = len(values) == math.prod(selected.shape)
    merged = _merged(tensor.with_fill_value(0), None if covered else selected, new)
    return merged.with_fill_value(tensor.fill_value).asformat(tensor.format)


def _takes_the_gaps(mask: Any, tensor: Tensor) -> bool:
    """True for a mask such as `A < 0.1`, whose gaps are true."""
    return is_sparse(mask) and bool(mask.fill_value) and mask.shape == tensor.shape


def _is_everything(parts: list[Any]) -> bool:
    return all(part is ... or (type(part) is slice and part == ALL) for part in parts)


def _plain(format: Format) -> Format:
    """The nearest format that stores single entries, so that no padding passes for one."""
    nearest = adaptable(format)
    if not nearest.levels[-1].kind.full:
        return nearest
    return compressed(storage_order(format), format.levels[0].kind.full)


def _fitted(value: Tensor, shape: Shape) -> Tensor:
    """The value with the rank of `shape`, to which it must broadcast."""
    extra = len(value.shape) - len(shape)
    try:
        fits = broadcast_shape([value.shape, shape]) == (1,) * extra + shape
    except InvalidError:
        fits = False
    if not fits:
        raise InvalidError(f"cannot assign the shape {value.shape} to a selection of shape {shape}")
    if not extra:
        return value
    array = value if is_sparse(value) else value.to_numpy()
    return asarray(array[(0,) * extra + (None,) * -extra])


def _spread(at: Array, values: Array, own: Shape, shape: Shape) -> tuple[Array, Array]:
    """Entries repeated along each axis that is broadcast from `own` to `shape`."""
    stretched = [axis for axis, side in enumerate(shape) if side != own[axis]]
    count = len(values) * math.prod(shape[axis] for axis in stretched)
    budget.require(count * 8 * (2 * len(shape) + 2))
    for axis in stretched if count else ():
        steps = np.tile(np.arange(shape[axis]), len(values))
        at, values = at.repeat(shape[axis], 1), values.repeat(shape[axis])
        at[axis] = steps
    return at, values


def _merged(old: Tensor, dropped: Region | None, new: Tensor) -> Tensor:
    """The entries of `new`, and elsewhere those of `old` that are not `dropped`."""
    indices, operands = names(old.ndim), [old]
    body: Node = read(0, *indices)
    if dropped:
        body = Keep(apply("logical_not", dropped.test(old, indices, operands)), body, Literal(0))
    if new.nnz:
        entry = read(len(operands), *indices)
        body = apply("where", Stored(entry), entry, body)
        operands.append(new)
    result: Tensor = Formula(indices, body, format=new.format)(*operands)
    return result
