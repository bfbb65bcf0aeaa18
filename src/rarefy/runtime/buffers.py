"""Memory for results: arrays for kernels to fill, and arrays over what kernels allocated."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

import numpy as np

from rarefy.base.dtypes import Array, DType
from rarefy.base.errors import NoMemoryError
from rarefy.runtime import spares
from rarefy.runtime.spares import Block

_LINE = 64  # bytes


def too_large(size: int | None = None) -> NoMemoryError:
    needs = (
        "more memory than there is left"
        if size is None
        else f"{size / 2**30:,.1f} GiB, which is more than there is left"
    )
    return NoMemoryError(f"the result or a temporary needs {needs}; a sparser format may fit")


def aligned(count: int, dtype: DType, zeroed: bool = False) -> Array:
    """NumPy's arrays start within a cache line, so each of the widest vectors would touch two."""
    spare = _LINE // dtype.itemsize
    array = np.zeros(count + spare, dtype) if zeroed else np.empty(count + spare, dtype)
    start = -address_of(array) % _LINE // dtype.itemsize
    return array[start : start + count]


def realigned(array: Array) -> Array:
    """The array, or a copy that starts on a cache line."""
    if not address_of(array) % _LINE:
        return array
    (copy := aligned(array.size, array.dtype))[:] = array.reshape(-1)
    return copy


def address_of(array: Array) -> int:
    """The first field of an array, which NumPy's ABI fixes. Its own ways take microseconds."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


class _Owner:
    """Gives up a block once no array uses it."""

    __slots__ = ("__array_interface__", "_block", "_reusable")

    def __init__(self, block: Block, length: int, width: int, reusable: bool) -> None:
        self._block, self._reusable = block, reusable
        self.__array_interface__ = {
            "data": (block.address, False),
            # Not in bytes, since SciPy copies an array that is far shorter than its base.
            "shape": (length,),
            "typestr": f"|V{width}",
            "version": 3,
        }

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if exiting():  # the names below may be gone
            return
        if self._reusable:
            spares.keep(self._block)
        else:
            spares.free(self._block.address)


def adopt(block: Block, length: int, dtype: DType, repeated: bool) -> Array:
    """An array that owns the block. That of a `repeated` step may later serve another call."""
    size = length * dtype.itemsize
    if block.capacity > size + size // 4 + 256 and (
        smaller := spares.realloc(block.address, size + 1)
    ):
        block = Block(smaller, size)
    owner = _Owner(block, length, dtype.itemsize, repeated and size >= spares.FROM)
    return np.asarray(owner).view(dtype)
