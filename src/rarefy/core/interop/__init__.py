"""Other libraries' arrays, in and out. A library is loaded only if its objects are met."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable
from typing import Any

from rarefy.base.dtypes import DType
from rarefy.base.errors import KindError
from rarefy.formats.storage import Storage


def _is_a(obj: Any, module: str, name: str) -> bool:
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def _is_scipy(obj: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(obj))


def is_foreign(obj: Any) -> bool:
    return _is_scipy(obj) or _is_a(obj, "sparse", "SparseArray") or _is_a(obj, "torch", "Tensor")


def dask_array_among(values: Iterable[Any]) -> Any:
    """The first Dask array, or None. Dask then learns that a Tensor can be a chunk of one."""
    for value in values:
        if _is_a(value, "dask.array", "Array"):
            importlib.import_module("rarefy.dask")
            return value
    return None


def from_foreign(obj: Any, dtype: DType | None) -> Storage | None:
    """The tensor for another library's array, or None. Duplicates add up after the cast."""
    if _is_scipy(obj):
        from rarefy.core.interop.scipy import from_scipy

        return from_scipy(obj, dtype)
    if _is_a(obj, "sparse", "SparseArray"):
        from rarefy.core.interop.pydata import from_pydata

        return from_pydata(obj)
    if _is_a(obj, "torch", "Tensor"):
        from rarefy.core.interop.torch import from_torch

        return from_torch(obj, dtype)
    return None


def replace_contents(target: Any, new: Storage) -> None:
    """Update another library's array in place, as the target of `+=` or `*=`."""
    if not _is_scipy(target):
        raise KindError(
            f"a {type(target).__name__} cannot be updated in place; pass an array or a Tensor"
        )
    from rarefy.core.interop.scipy import update_scipy

    update_scipy(target, new)
