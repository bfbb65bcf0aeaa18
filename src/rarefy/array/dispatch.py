"""NumPy's two protocols: which of its ufuncs and functions lead to which operation."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any

import numpy as np

from rarefy.array import (
    creation,
    elementwise,
    joining,
    products,
    rearranging,
    reductions,
    reshaping,
    selection,
)
from rarefy.array.elementwise import pointwise
from rarefy.array.methods import ArrayMethods
from rarefy.array.tracing import Traced, as_array, is_array_like, is_weak, to_numpy
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS
from rarefy.compiler.algebra.promotion import arity
from rarefy.core.construct import asarray
from rarefy.core.operands import update
from rarefy.core.tensor import Tensor


def _where(condition: Any, *branches: Any) -> Any:
    if len(branches) not in (0, 2):
        raise InvalidError("np.where takes a condition and either two arrays or none")
    return elementwise.where(condition, *branches) if branches else selection.nonzero(condition)


def _type_of(value: Any) -> Any:
    if not isinstance(value, ArrayMethods):
        return value
    return value.dtype.type(0).item() if is_weak(value) else value.dtype


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return reductions.total(rearranging.diagonal(a, offset, axis1, axis2), -1, dtype)


def _named(module: Any, names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(module, name) for name in names.split()}


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_named(creation, "diag full_like ones_like zeros_like"),
    **_named(elementwise, "allclose around array_equal clip isclose nan_to_num"),
    **_named(joining, "concatenate hstack pad roll stack vstack"),
    **_named(products, "dot inner kron matmul outer tensordot vdot vecdot"),
    **_named(rearranging, "broadcast_arrays broadcast_to diagonal diff expand_dims flip"),
    **_named(rearranging, "moveaxis squeeze swapaxes transpose tril triu"),
    **_named(reductions, "count_nonzero mean nanmean nanprod nansum std var"),
    **_named(selection, "nonzero repeat take"),
    **{name: partial(pointwise, name) for name in ("real", "imag", "angle")},
    **{name: partial(reductions.reduce, name) for name in ("max", "min", "any", "all")},
    **{f"a{name}": partial(reductions.reduce, name) for name in ("max", "min")},
    **{f"arg{name}": partial(reductions.place_of, name) for name in ("max", "min")},
    **{f"nan{name}": partial(reductions.nan_extreme, name) for name in ("max", "min")},
    "argwhere": lambda a: np.stack(selection.nonzero(a), 1),
    "astype": lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
    "can_cast": lambda from_, to, casting="safe": np.can_cast(_type_of(from_), to, casting),
    "copy": lambda a: a.copy(),
    "einsum": products.numpy_einsum,
    "empty_like": creation.zeros_like,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "isrealobj": lambda x: x.dtype.kind != "c",
    "linalg.norm": reductions.norm,
    "matrix_transpose": lambda x: x.mT,
    "ndim": lambda a: a.ndim,
    "prod": reductions.product,
    "ravel": lambda a, order="C": a.ravel(order),
    "reshape": reshaping.reshape,
    "result_type": lambda *values: np.result_type(*map(_type_of, values)),
    "round": elementwise.around,
    "shape": lambda a: a.shape,
    "size": lambda a, axis=None: math.prod(a.shape if axis is None else [a.shape[axis]]),
    "sum": reductions.total,
    "trace": _trace,
    "where": _where,
}
_REDUCING = {
    **{"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"},
    **{"logical_or": "any", "logical_and": "all", "fmax": "nanmax", "fmin": "nanmin"},
}
# Libraries pass these on from their own callers. At NumPy's defaults they change nothing.
_DEFAULTS = {
    **{"out": None, "where": True, "dtype": None, "initial": None, "copy": None},
    **{"order": "K", "casting": "same_kind", "subok": True, "device": None},
}


def array_function(
    function: Any, types: Collection[type], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, ArrayMethods | np.ndarray) or _is_pydata(kind) for kind in types):
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if name not in FUNCTIONS:
        raise _unsupported(name)
    return call_function(name, args, options)


def _is_pydata(kind: type) -> bool:
    return kind.__module__.startswith("sparse.")


def call_function(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    function = FUNCTIONS[name]
    if options or len(args) > 2:
        signature = _signature(name)
        options = {k: v for k, v in options.items() if k in signature.parameters or _matters(k, v)}
        try:
            signature.bind(*args, **options)
        except TypeError as error:
            raise KindError(
                f"np.{name} of a Tensor does not take these arguments: {error}"
            ) from None
    return function(*args, **options)


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[name])


def _matters(option: str, value: Any) -> bool:
    default = _DEFAULTS.get(option, ...)
    return not (value is default or (isinstance(value, str) and value == default))


def _unsupported(name: str) -> KindError:
    return KindError(
        f"np.{name} is not supported for a Tensor, which is never made dense in silence; "
        "call to_numpy() first if its elements fit in memory"
    )


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    targets = options.pop("out", ())
    if not all(map(is_array_like, (*inputs, *targets))):
        return NotImplemented
    name = ALIASES.get(ufunc.__name__, ufunc.__name__)
    # Another library's ufunc may have the name of one of NumPy's, and another meaning.
    known = getattr(np, name, None) is ufunc
    if known and method == "__call__" and name in ("matmul", "vecdot"):
        result = call_function(name, inputs, options)
    elif known and method == "__call__" and name == "divmod" and not options and not targets:
        return pointwise("floor_divide", *inputs), pointwise("remainder", *inputs)
    elif known and method == "reduce" and name in OPERATORS:
        result = _reduce(name, inputs[0], {"axis": 0} | options)
    elif known and method in ("__call__", "outer") and arity(name):
        result = _call(name, _crossed(*inputs) if method == "outer" else inputs, options)
    else:
        raise _unsupported(name if method == "__call__" else f"{name}.{method}")
    return _written(targets[0], result) if targets else result


def _call(name: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    dtype = options.pop("dtype", None)
    if extra := [option for option, value in options.items() if _matters(option, value)]:
        raise KindError(f"np.{name} of a Tensor does not take the argument {extra[0]}")
    if dtype is None:
        return pointwise(name, *inputs)
    if np.dtype(dtype).kind != "b":
        inputs = tuple(elementwise.cast(as_array(value), dtype) for value in inputs)
    return elementwise.cast(pointwise(name, *inputs), dtype)


def _crossed(first: Any, second: Any) -> tuple[Any, Any]:
    return as_array(first)[(..., *[None] * as_array(second).ndim)], second


def _reduce(name: str, array: Any, options: dict[str, Any]) -> Any:
    if name in _REDUCING:
        return call_function(_REDUCING[name], (array,), options)
    if OPERATORS[name].identity(array.dtype) is None:
        raise _unsupported(f"{name}.reduce")
    axis, keepdims = options.pop("axis"), options.pop("keepdims", False)
    if extra := [option for option, value in options.items() if _matters(option, value)]:
        raise KindError(f"np.{name}.reduce of a Tensor does not take the argument {extra[0]}")
    return reductions.reduce(name, array, axis, keepdims=keepdims)


def _written(target: Any, result: Any) -> Any:
    """`out=`, which is also how NumPy asks for `x += A`."""
    if Traced in (type(target), type(result)):
        raise KindError("a function under rf.jit cannot update arrays in place; write x = x + y")
    if not isinstance(target, np.ndarray | Tensor):
        raise KindError(f"out is a NumPy array or a Tensor, not a {type(target).__name__}")
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise KindError(f"out holds {target.dtype}, so it cannot take a result of {result.dtype}")
    if result.shape != target.shape:
        result = rearranging.broadcast_to(result, target.shape)
    if isinstance(target, np.ndarray):
        update(target, asarray(to_numpy(result))._storage)
    else:
        update(target, asarray(result, target.format, dtype=target.dtype)._storage)
    return target
