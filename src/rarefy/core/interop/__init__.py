"""Other libraries' arrays, in and out. A library is loaded only if its objects are met."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.base.errors import KindError
from rarefy.core.interop.patterns import Parts, recalled, remember
from rarefy.formats.storage import Storage, map_pattern

GPU_MODULES = "torch", "cupy", "rarefy.core.cuda"  # whose arrays may be on one


def _is_a(obj: Any, module: str, name: str) -> bool:
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def _is_scipy(obj: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(obj))


def _is_pandas(obj: Any) -> bool:
    pandas = sys.modules.get("pandas")
    kinds = (pandas.DataFrame, pandas.Series, pandas.arrays.SparseArray) if pandas else ()
    return isinstance(obj, kinds)


def is_foreign(obj: Any) -> bool:
    return _library(obj) is not None


def is_on_gpu(obj: Any) -> bool:
    """True for a `Tensor`, or an array of PyTorch's or CuPy's, in the memory of a CUDA device."""
    module = type(obj).__module__
    return module.startswith(GPU_MODULES) and getattr(obj, "is_cuda", module[:5] != "torch")


@cache
def gpu_calls() -> Any:
    return importlib.import_module("rarefy.core.cuda.calls")


def dask_array_among(values: Iterable[Any]) -> Any:
    """The first Dask array, or None. Dask then learns that a Tensor can be a chunk of one."""
    for value in values:
        if _is_a(value, "dask.array", "Array"):
            importlib.import_module("rarefy.dask")
            return value
    return None


def _library(obj: Any) -> str | None:
    if _is_scipy(obj):
        return "scipy"
    if _is_a(obj, "sparse", "SparseArray"):
        return "pydata"
    return "torch" if _is_a(obj, "torch", "Tensor") else None


@cache
def _module(library: str) -> Any:
    return importlib.import_module(f"rarefy.core.interop.{library}")


def from_foreign(obj: Any, dtype: DType | None) -> Storage | None:
    """Another library's array over its own buffers, or None. Duplicates add up after the cast."""
    library = _library(obj) or ("pandas" if _is_pandas(obj) else None)
    return getattr(_module(library), f"from_{library}")(obj, dtype) if library else None


def parts_of(obj: Any) -> Parts | None:
    library = _library(obj)
    return _module(library).buffers_of(obj) if library else None


def snapshot(obj: Any) -> Storage | None:
    """Another library's sparse array for one call: its own values over a private pattern."""
    if (library := _library(obj)) is None:
        return None
    buffers_of = _module(library).buffers_of
    if (parts := buffers_of(obj)) is None:
        return None
    if (storage := recalled(obj, parts)) is None:
        given = from_foreign(obj, None)
        assert given is not None
        storage = map_pattern(given, np.copy) if given.borrowed else given
        if parts.lend_to(given):
            remember(obj, buffers_of, storage)
    return storage


def replace_contents(target: Any, new: Storage) -> None:
    """Update another library's array in place, as the target of `+=` or `*=`."""
    if not _is_scipy(target):
        raise KindError(
            f"a {type(target).__name__} cannot be updated in place; pass an array or a Tensor"
        )
    from rarefy.core.interop.scipy import update_scipy

    update_scipy(target, new)
