"""Takes any supported object as a kernel's operand, and writes updates back to it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, RarefyError
from rarefy.compiler.algebra.elaborate import Operand
from rarefy.core.construct import asarray
from rarefy.core.interop import replace_contents
from rarefy.core.tensor import Tensor
from rarefy.formats.storage import Storage, dense_storage, dense_view


class Taken(NamedTuple):
    source: Any  # a `Tensor` or a Python number, which can be taken again at no cost
    signature: Any
    arrays: tuple[Array, ...]

    def operand(self) -> Operand:
        if isinstance(self.source, Tensor):
            return Operand(self.source._storage)
        (array,) = self.arrays
        return Operand(dense_storage(array, array.dtype.type(0)), weak=True)


def take(name: str, value: Any) -> Taken:
    try:
        if type(value) in (int, float, complex):
            # An integer past 64 bits can still meet a float.
            huge = type(value) is int and not -(2**63) <= value < 2**64
            array = np.array(float(value) if huge else value)
            return Taken(value, array.dtype, (array,))
        tensor = asarray(value)
    except OverflowError:
        raise InvalidError(f"operand {name} is too large for any element type") from None
    except RarefyError as error:
        raise type(error)(f"operand {name}: {error}") from None
    return Taken(tensor, tensor._signature, tensor._arrays)


def may_overwrite(target: Any, arrays: list[Array], own: int) -> bool:
    """True if a kernel can write straight into `arrays[own]`, the values of an update's target."""
    values = arrays[own]
    # Another library's array may yet refuse the result, and must then be as it was.
    return (
        isinstance(target, np.ndarray | Tensor)
        and values.flags.writeable
        and not any(np.may_share_memory(values, a) for n, a in enumerate(arrays) if n != own)
    )


def update(target: Any, new: Storage) -> None:
    """Give `target` the new contents, in its own buffers if its pattern has not changed."""
    if isinstance(target, np.ndarray):
        return _overwrite(target, dense_view(new))
    if not isinstance(target, Tensor):
        return replace_contents(target, Tensor._wrap(new))
    old = target._storage
    pairs = zip(old.arrays()[:-1], new.arrays(), strict=False)
    if all(a is b or np.array_equal(a, b) for a, b in pairs):
        _overwrite(old.values, new.values)
        if new.fill.tobytes() == old.fill.tobytes():
            return None
        new = old._replace(fill=new.fill)
    return target._become(new)


def _overwrite(array: Array, contents: Array) -> None:
    if not array.flags.writeable:
        raise InvalidError("the target of += or *= is read-only")
    array[...] = contents
