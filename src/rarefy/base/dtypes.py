"""The element types, and the questions that the compiler asks about them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from rarefy.base.errors import KindError, import_extra

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

NAMES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
)
BOOL: DType = np.dtype("bool")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
_BUILT_IN: dict[DType, DType] = {np.dtype(n): np.dtype(n) for n in NAMES if n != "bfloat16"}


def element_type(spelling: Any) -> DType:
    """The supported dtype that `spelling` names, in native byte order."""
    if isinstance(spelling, np.dtype) and spelling in _BUILT_IN:  # a dtype's name is slow to get
        return _BUILT_IN[spelling]
    if isinstance(spelling, str) and spelling == "bfloat16":
        spelling = import_extra("ml_dtypes", "bfloat16").bfloat16
    try:
        name = np.dtype(spelling).name
    except (TypeError, ValueError, SyntaxError):
        name = repr(spelling)
    if name not in NAMES:
        raise KindError(f"element type {name} is not supported; use one of {', '.join(NAMES)}")
    native: DType = np.dtype(name)
    return native


def kind(dtype: DType) -> str:
    """NumPy's letter for the kind: b, i, u, f or c. NumPy itself files bfloat16 under V."""
    return "f" if dtype.kind == "V" else dtype.kind


def is_half(dtype: DType) -> bool:
    return kind(dtype) == "f" and dtype.itemsize == 2


def accumulator(dtype: DType) -> DType:
    """The type in which sums and products of `dtype` are carried."""
    return FLOAT32 if is_half(dtype) else dtype


def lowest(dtype: DType) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min
    return {"b": False, "f": -np.inf, "c": complex(-np.inf, -np.inf)}[kind(dtype)]


def highest(dtype: DType) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max
    return {"b": True, "f": np.inf, "c": complex(np.inf, np.inf)}[kind(dtype)]


def convert(value: Any, dtype: DType) -> Any:
    """One number as a scalar of `dtype`, wrapped or rounded as `astype` does it."""
    source = np.asarray(value)
    if source.dtype.kind == "c" and dtype.kind not in "cb":
        source = source.real
    with np.errstate(all="ignore"):
        return source.astype(dtype)[()]
