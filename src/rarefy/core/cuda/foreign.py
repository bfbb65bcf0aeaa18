"""What PyTorch's and CuPy's arrays have in common, on their way in and out."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.formats.checks import check_range, checked_storage
from rarefy.formats.format import Format
from rarefy.formats.kinds import Buffers
from rarefy.formats.storage import Storage, map_pattern
from rarefy.runtime.cuda import patterns
from rarefy.runtime.cuda.convert import reformat
from rarefy.runtime.cuda.operand import DeviceOperand
from rarefy.runtime.cuda.queue import DeviceArray, Memory, Queue


class Lent:
    """An array's bytes, in the form in which either library takes them with no copy."""

    def __init__(self, array: DeviceArray) -> None:
        self._array = array
        if isinstance(array.owner, Memory):
            array.owner.lend()
        self.__cuda_array_interface__ = {
            "shape": (array.nbytes,),
            "typestr": "|u1",
            "data": (array.address, False),
            "version": 2,
        }


def storage_order(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...] | None:
    """The order of the dimensions in which the elements are adjacent, if there is one."""
    order, step = sorted(range(len(shape)), key=lambda dim: -strides[dim]), 1
    for dim in reversed(order):
        if shape[dim] != 1 and strides[dim] != step:
            return None
        step *= shape[dim]
    return tuple(order)


class _Seen(NamedTuple):
    state: Any
    operand: DeviceOperand
    source: Any  # a weak reference, which forgets all this


_seen: dict[int, _Seen] = {}


def recalled(source: Any, state: Any) -> DeviceOperand | None:
    """The operand that a sparse array gave before, if `state` shows that it has not changed."""
    seen = _seen.get(id(source))
    return seen.operand if seen and state is not None and seen.state == state else None


def sparse_operand(
    queue: Queue, source: Any, state: Any, format: Format, buffers: Sequence[DeviceArray]
) -> DeviceOperand:
    """The array's own values, over a checked copy of its pattern that lasts as long as it does.

    Kernels trust a pattern and results share it, so it must not be one that the user can change.
    """
    *pattern, values = buffers
    pending, levels = iter(pattern), []
    for kind in (level.kind for level in format.levels):
        parts: Any = (next(pending) if has else None for has in (kind.has_positions, not kind.full))
        levels.append(Buffers(*parts))
    stored: Any = values
    given = Storage(format, tuple(source.shape), tuple(levels), stored, values.dtype.type(0))
    seen = _seen.get(key := id(source))
    old: Any = seen and seen.operand.storage
    if (
        old
        and (old.format, old.shape, len(old.values)) == (format, given.shape, len(values))
        and patterns.are_equal(queue, old.arrays()[:-1], pattern)
    ):
        storage = given._replace(levels=old.levels)
    else:
        valid, tidy = patterns.check(queue, given)
        if not valid:
            raise _fault(given)
        if not tidy:
            if any(level.block for level in format.levels):
                raise InvalidError("on a GPU, the blocks of an array must be sorted and unique")
            return DeviceOperand(reformat(queue, given._replace(raw=True), format))
        copy: Any = queue.copy
        storage = map_pattern(given, copy)
    forget, operand = _seen.pop, DeviceOperand(storage)
    _seen[key] = _Seen(state, operand, weakref.ref(source, lambda _: forget(key, None)))
    return operand


def _fault(given: Any) -> InvalidError:
    """The checks of the CPU say where the fault is."""
    host = map_pattern(given, lambda buffer: buffer.to_host())  # type: ignore[attr-defined]
    values = np.broadcast_to(False, len(given.values))
    checked_storage(host.format, host.shape, host.arrays()[:-1], values, False)
    for level, (_, coordinates) in zip(host.format.levels, host.levels, strict=True):
        if coordinates is not None:
            check_range(coordinates, level.size(host.shape), f"dimension {level.dim}")
    return InvalidError("the positions must start at 0 and end at the number of entries")
