"""NumPy's two protocols, and the arguments that all of its functions share, such as `out`."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from rarefy.array import elementwise, rearranging, reductions
from rarefy.array.elementwise import pointwise
from rarefy.array.functions import FUNCTIONS, type_of
from rarefy.array.methods import ArrayMethods
from rarefy.array.tracing import Traced, as_array, as_operand, is_array_like, is_weak, to_numpy
from rarefy.base.dtypes import DType
from rarefy.base.errors import KindError
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS
from rarefy.compiler.algebra.promotion import arity
from rarefy.core.construct import asarray
from rarefy.core.interop import dask_array_among
from rarefy.core.operands import update
from rarefy.core.tensor import Tensor

_REDUCING = {
    **{"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"},
    **{"logical_or": "any", "logical_and": "all", "fmax": "nanmax", "fmin": "nanmin"},
}
_NOT_GIVEN = inspect.signature(np.sum).parameters["initial"].default
# Libraries pass these on from their own callers. With these values they change nothing here.
_HARMLESS: dict[str, tuple[Any, ...]] = {
    "casting": ("same_kind", "unsafe"),
    "copy": (None, True),
    "device": (None, "cpu"),
    "order": (None, *"KACF"),  # of a result's elements in memory, unless the function takes it
    "subok": (True, False),
    "where": (True,),
    **dict.fromkeys(("dtype", "initial", "mean"), (None,)),
}


def array_function(
    function: Any, types: Collection[type], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, ArrayMethods | np.ndarray) or _is_pydata(kind) for kind in types):
        given = (a for arg in args for a in (arg if isinstance(arg, list | tuple) else [arg]))
        if (lazy := dask_array_among(given)) is not None:
            return lazy.__array_function__(function, types, args, options)
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if name not in FUNCTIONS:
        raise _unsupported(name)
    return call_function(name, args, options)


def _is_pydata(kind: type) -> bool:
    return kind.__module__.startswith("sparse.")


def call_function(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    function, target = FUNCTIONS[name], None
    if options or len(args) > 2:
        signature = _signature(name)
        args, named = _named_as_in_numpy(name, args)
        options = {
            option: value
            for option, value in (named | options).items()
            if value is not _NOT_GIVEN
            and (option in signature.parameters or _matters(option, value))
        }
        target = options.pop("out", None)
        try:
            signature.bind(*args, **options)
        except TypeError as error:
            raise KindError(
                f"np.{name} of a Tensor does not take these arguments: {error}"
            ) from None
    result = function(*args, **options)
    return result if target is None else _written(target, result)


def _named_as_in_numpy(name: str, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments that the operation takes by position, and by name the others from `out` on."""
    names = _numpy_parameters(name)
    if "out" not in names[: len(args)] or len(args) > len(names):
        return args, {}
    first = names.index("out")
    return args[:first], dict(zip(names[first:], args[first:], strict=False))


@cache
def _numpy_parameters(name: str) -> list[str]:
    try:
        parameters = inspect.signature(operator.attrgetter(name)(np)).parameters.values()
    except ValueError:  # older releases give no signature for a function written in C
        return []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]


@cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(FUNCTIONS[name])


def _matters(option: str, value: Any) -> bool:
    return not (isinstance(value, str | bool | None) and value in _HARMLESS.get(option, ()))


def _unsupported(name: str) -> KindError:
    return KindError(
        f"np.{name} is not supported for a Tensor, which is never made dense in silence; "
        "call to_numpy() first if its elements fit in memory, or to_scipy() for a SciPy array"
    )


def array_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if not all(map(is_array_like, (*inputs, *options.get("out", ())))):
        if (lazy := dask_array_among(inputs)) is not None:
            return lazy.__array_ufunc__(ufunc, method, *inputs, **options)
        return NotImplemented
    targets = options.pop("out", ())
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
        mask = options.pop("where", True)
        result = _call(name, _crossed(*inputs) if method == "outer" else inputs, options)
        if targets and mask is not True:  # with no target, NumPy leaves those elements undefined
            _check_target(targets[0], result)
            result = elementwise.where(mask, elementwise.cast(result, targets[0].dtype), targets[0])
    else:
        raise _unsupported(name if method == "__call__" else f"{name}.{method}")
    return _written(targets[0], result) if targets else result


def _call(name: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    dtype = options.pop("dtype", None)
    if extra := [option for option, value in options.items() if _matters(option, value)]:
        raise KindError(f"np.{name} of a Tensor does not take the argument {extra[0]}")
    if dtype is None:
        return pointwise(name, *inputs)
    types = _input_types(getattr(np, name), inputs, np.dtype(dtype))
    cast = (elementwise.cast(as_array(value), t) for value, t in zip(inputs, types, strict=True))
    return elementwise.cast(pointwise(name, *cast), dtype)


def _input_types(ufunc: np.ufunc, inputs: tuple[Any, ...], result: DType) -> tuple[DType, ...]:
    """Those of NumPy's loop that gives `result`. The absolute value's may well be complex."""
    operands = list(map(as_operand, inputs))
    given = (type(type_of(value)) if is_weak(value) else value.dtype for value in operands)
    try:
        return ufunc.resolve_dtypes((*given, None), signature=(*[None] * ufunc.nin, result))[:-1]
    except TypeError:
        return tuple(as_array(value).dtype if result.kind == "b" else result for value in operands)


def _crossed(first: Any, second: Any) -> tuple[Any, Any]:
    return as_array(first)[(..., *[None] * as_array(second).ndim)], second


def _reduce(name: str, array: Any, options: dict[str, Any]) -> Any:
    if name in _REDUCING:
        return call_function(_REDUCING[name], (array,), options)
    if OPERATORS[name].identity(array.dtype) is None:
        raise _unsupported(f"{name}.reduce")
    taken = {
        key: options.pop(key) for key in ("axis", "keepdims", "initial", "where") if key in options
    }
    if extra := [option for option, value in options.items() if _matters(option, value)]:
        raise KindError(f"np.{name}.reduce of a Tensor does not take the argument {extra[0]}")
    return reductions.reduce(name, array, **taken)


def _check_target(target: Any, result: Any) -> None:
    if Traced in (type(target), type(result)):
        raise KindError("a function under rf.jit cannot update arrays in place; write x = x + y")
    if not isinstance(target, np.ndarray | Tensor):
        raise KindError(f"out is a NumPy array or a Tensor, not a {type(target).__name__}")
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise KindError(f"out holds {target.dtype}, so it cannot take a result of {result.dtype}")


def _written(target: Any, result: Any) -> Any:
    """`out=`, which is also how NumPy asks for `x += A`."""
    _check_target(target, result)
    if result.shape != target.shape:
        result = rearranging.broadcast_to(result, target.shape)
    if isinstance(target, np.ndarray):
        update(target, asarray(to_numpy(result))._storage)
    else:
        update(target, asarray(result, target.format, dtype=target.dtype)._storage)
    return target
