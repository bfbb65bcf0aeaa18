"""Which of NumPy's functions lead to which operation."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rarefy.array import (
    creation,
    elementwise,
    joining,
    lines,
    moments,
    products,
    rearranging,
    reductions,
    reshaping,
    selection,
    sets,
)
from rarefy.array.axes import one_axis, with_side
from rarefy.array.elementwise import pointwise
from rarefy.array.methods import ArrayMethods
from rarefy.array.tracing import as_array, is_weak
from rarefy.base.errors import InvalidError


def _where(condition: Any, *branches: Any) -> Any:
    if len(branches) not in (0, 2):
        raise InvalidError("np.where takes a condition and either two arrays or none")
    return elementwise.where(condition, *branches) if branches else selection.nonzero(condition)


def type_of(value: Any) -> Any:
    if not isinstance(value, ArrayMethods):
        return value
    return value.dtype.type(0).item() if is_weak(value) else value.dtype


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return reductions.total(rearranging.diagonal(a, offset, axis1, axis2), -1, dtype)


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n and (prepend is not None or append is not None):
        edge = with_side(as_array(a).shape, one_axis(axis, as_array(a).ndim), 1)
        parts = (as_array(part) for part in (prepend, a, append) if part is not None)
        whole = [part if part.ndim else rearranging.broadcast_to(part, edge) for part in parts]
        a = joining.concatenate(whole, axis)
    return rearranging.diff(a, n, axis)


def _array_like(copies: bool, a: Any, dtype: Any = None) -> Any:
    """`np.array(a, like=tensor)`. As with results, what is dense is a NumPy array."""
    if not isinstance(a, ArrayMethods):
        return np.array(a, dtype, copy=copies or None)
    array: Any = a
    return array.astype(dtype or a.dtype, copy=copies)


def _named(module: Any, names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(module, name) for name in names.split()}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_named(creation, "diag full_like ones_like zeros_like"),
    **_named(elementwise, "allclose angle around array_equal clip isclose nan_to_num"),
    **_named(joining, "concatenate hstack pad roll stack vstack"),
    **_named(lines, "argsort cumsum nancumsum sort"),
    **_named(moments, "nanstd nanvar std var"),
    **_named(products, "dot inner kron matmul outer tensordot vdot vecdot"),
    **_named(rearranging, "broadcast_arrays broadcast_to diagonal expand_dims flip"),
    **_named(rearranging, "moveaxis squeeze swapaxes transpose tril triu"),
    **_named(reductions, "count_nonzero nanprod nansum"),
    **_named(selection, "nonzero repeat take take_along_axis tile"),
    **_named(sets, "isin unique"),
    **{name: partial(pointwise, name) for name in ("real", "imag")},
    **{name: partial(reductions.reduce, name) for name in ("max", "min", "any", "all")},
    **{f"a{name}": partial(reductions.reduce, name) for name in ("max", "min")},
    **{f"arg{name}": partial(reductions.place_of, name) for name in ("max", "min")},
    **{f"nan{name}": partial(reductions.nan_extreme, name) for name in ("max", "min")},
    **{f"nanarg{name}": partial(reductions.nan_place_of, name) for name in ("max", "min")},
    "argwhere": lambda a: np.stack(selection.nonzero(a), 1),
    "array": partial(_array_like, True),
    **dict.fromkeys(("asarray", "asanyarray"), partial(_array_like, False)),
    "astype": lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
    "can_cast": lambda from_, to, casting="safe": np.can_cast(type_of(from_), to, casting),
    "copy": lambda a: a.copy(),
    "diff": _diff,
    "einsum": products.numpy_einsum,
    "empty_like": creation.zeros_like,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "isrealobj": lambda x: x.dtype.kind != "c",
    "lib.stride_tricks.sliding_window_view": rearranging.sliding_window_view,
    "linalg.norm": reductions.norm,
    "matrix_transpose": lambda x: x.mT,
    "mean": partial(moments.average, False),
    "median": partial(lines.median, False),
    "nanmean": partial(moments.average, True),
    "nanmedian": partial(lines.median, True),
    "ndim": lambda a: a.ndim,
    "prod": reductions.product,
    "ravel": lambda a, order="C": a.ravel(order),
    "reshape": reshaping.reshape,
    "result_type": lambda *values: np.result_type(*map(type_of, values)),
    "round": elementwise.around,
    "shape": lambda a: a.shape,
    "size": lambda a, axis=None: math.prod(a.shape if axis is None else [a.shape[axis]]),
    "sum": reductions.total,
    "trace": _trace,
    "unique_values": lambda x: sets.unique(x, equal_nan=False),
    "where": _where,
}
