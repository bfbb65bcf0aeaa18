"""Memory for results: arrays for kernels to fill, and arrays over what kernels allocated."""

from __future__ import annotations

import ctypes

import numpy as np

from rarefy.dtypes import Array, DType
from rarefy.errors import NoMemoryError

_libc = ctypes.CDLL(None)
_free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(("free", _libc))
_realloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(("realloc", _libc))


def too_large(size: int | None = None) -> NoMemoryError:
    needs = (
        "more memory than there is"
        if size is None
        else f"{size / 2**30:,.1f} GiB, which is more than there is"
    )
    return NoMemoryError(f"the result or a temporary needs {needs}; a sparser format may fit")


class _Owner:
    """Frees a kernel's allocation once no array uses it."""

    __slots__ = ("__array_interface__", "_address")
    _release = _free  # held here, because a module's names are gone at exit

    def __init__(self, address: int, size: int) -> None:
        self._address = address
        self.__array_interface__ = {
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }

    def __del__(self) -> None:
        self._release(self._address)


def adopt(address: int, capacity: int, length: int, dtype: DType) -> Array:
    size = length * dtype.itemsize
    if capacity > size + size // 4 + 256:
        address = _realloc(address, size + 1) or address
    return np.asarray(_Owner(address, size)).view(dtype)


def discard(address: int) -> None:
    _free(address)
