"""Takes any supported object as a kernel's operand, and writes updates back to it."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, KindError, RarefyError
from rarefy.core.construct import momentary
from rarefy.core.interop import is_on_gpu, replace_contents
from rarefy.core.tensor import Tensor
from rarefy.formats.storage import Storage, dense_storage, dense_view, same_gaps
from rarefy.runtime.operand import Operand, of_array


def take(name: str, value: Any) -> Operand:
    try:
        if type(value) is Tensor:
            return value._operand
        if type(value) is np.ndarray and value.flags.carray and value.dtype.isnative:
            return of_array(value)
        if type(value) in (int, float, complex):
            # An integer past 64 bits can still meet a float.
            huge = type(value) is int and not -(2**63) <= value < 2**64
            array = np.array(float(value) if huge else value)
            return Operand(dense_storage(array, array.dtype.type(0)), weak=True)
        return momentary(value)._operand
    except OverflowError:
        raise InvalidError(f"operand {name} is too large for any element type") from None
    except RarefyError as error:
        raise type(error)(f"operand {name}: {error}") from None


def offset(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise KindError(f"the operand {name} is an integer, not {value!r}") from None


def snapshot(name: str, value: Any) -> Any:
    """The operand as it is now. Patterns never change, so only the values are copied."""
    if is_on_gpu(value):
        return momentary(value).copy()
    operand = take(name, value)
    if operand.weak:
        return value
    return Tensor._wrap(operand.storage._replace(values=operand.storage.values.copy()))


class Taken(Sequence[Operand]):
    """Each is taken only when asked for, as a repeated call needs no more than their buffers."""

    def __init__(self, names: Sequence[str], given: Mapping[str, Any]) -> None:
        self._names, self._given = names, given

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: Any) -> Any:
        name = self._names[position]
        return take(name, self._given[name])


def update(target: Any, new: Storage) -> None:
    """Give `target` the new contents, in its own buffers if its pattern has not changed."""
    if isinstance(target, np.ndarray):
        return _overwrite(target, dense_view(new))
    if not isinstance(target, Tensor):
        return replace_contents(target, new)
    old = target._storage
    pairs = zip(old.arrays()[:-1], new.arrays(), strict=False)
    # Views share the values. They follow the whole of an update, or none of it.
    if same_gaps(old, new.fill) and all(a is b or np.array_equal(a, b) for a, b in pairs):
        return _overwrite(old.values, new.values)
    return target._become(new)


def _overwrite(array: Array, contents: Array) -> None:
    if not array.flags.writeable:
        raise InvalidError("the target of += or *= is read-only")
    array[...] = contents
