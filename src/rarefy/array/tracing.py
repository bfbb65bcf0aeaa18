"""The two ways to carry out an operation. Each acts at once, or records itself under `jit`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

import numpy as np

from rarefy.array.formula import Formula, names, operand_name, read
from rarefy.array.graph import Argument, Constant, Value
from rarefy.array.methods import ArrayMethods
from rarefy.array.schedule import examples
from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.base.errors import KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.describe import describe
from rarefy.core import interop, operands
from rarefy.core.construct import asarray, momentary
from rarefy.core.interop.gradients import warn_if_learned
from rarefy.core.kernels import Kernel
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, is_dense

NUMBERS = (int, float, complex)  # Python's own, which take their neighbour's type
TRACING = ContextVar("tracing", default=False)


class Traced(ArrayMethods):
    """Stands for an array, sparse or dense, while `jit` traces a function."""

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return self._value.type.shape

    @property
    def dtype(self) -> DType:
        """The element type."""
        return self._value.type.dtype

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        """With the values cast, as NumPy casts them."""
        indices = names(self.ndim)
        cast = syntax.apply(dtypes.element_type(dtype).name, read(0, *indices))
        return perform(Formula(indices, cast), self)

    def asformat(self, format: Spelling) -> Any:
        """The same tensor in another format."""
        return direct(partial(asarray, format=format), self)

    def with_fill_value(self, value: Any) -> Any:
        """The same entries, with another meaning for the gaps."""
        return direct(_with_fill_value, self, value)

    def prune(self) -> Any:
        """Without the entries that equal the fill value."""
        return direct(_prune, self)

    def to_numpy(self) -> Any:
        """Every element, as a NumPy array."""
        return self if self._value.dense and self._value.fusable else direct(to_numpy, self)

    def copy(self) -> Any:
        """The same elements in new buffers."""
        return self.astype(self.dtype)

    @staticmethod
    def _call_kernel(kernel: Kernel, sizes: Any, given: dict[str, Any]) -> Any:
        """A kernel in the notation runs as it is, between the fused ones."""
        if updated := syntax.updated(kernel._program):
            raise KindError(
                f"under rf.jit a kernel cannot update {updated[0]} in place; "
                f"use = in place of += or *=, and read {updated[0]} on the right"
            )
        traced = {name: value for name, value in given.items() if type(value) is Traced}
        fixed = {name: value for name, value in given.items() if name not in traced}
        return direct(partial(_a_kernel, kernel, sizes, fixed, tuple(traced)), *traced.values())

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise KindError(
            "rf.jit traces a function once for many calls, so an argument's elements are not "
            "known inside it: they cannot steer Python code, decide a shape, or go to code "
            "other than rarefy's array operations and NumPy's. Use np.where, or move that step out"
        )

    item = __bool__ = __index__ = __array__ = _refuse
    nnz = values = fill_value = format = to_coords = to_scipy = property(_refuse)

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}, {self.dtype}>"


_NATIVE = {Tensor, Traced, np.ndarray, *NUMBERS}


def is_array_like(value: Any) -> bool:
    """False for what should get its own turn at an operator, such as a Dask or xarray array."""
    return (
        type(value) in _NATIVE
        or isinstance(value, np.generic | np.ndarray | list | tuple | int | float)
        or interop.is_foreign(value)
        or _is_pandas(value)
        or interop.is_on_gpu(value)
    )


def _is_pandas(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(
        value, (pandas.Series, pandas.DataFrame, pandas.Index, pandas.api.extensions.ExtensionArray)
    )


def as_operand(value: Any) -> Any:
    """A `Tensor`, a traced or a NumPy array, or a number."""
    if type(value) in _NATIVE or isinstance(value, np.number | np.bool_):
        return value
    warn_if_learned("compute or rf.torch.einsum", value)
    tensor = momentary(value)
    return tensor.to_numpy()[()] if is_dense(tensor.format) and tensor.device == "cpu" else tensor


def as_array(value: Any) -> Any:
    """An operand with a shape and a type of its own."""
    return np.asarray(value) if type(value) in NUMBERS else as_operand(value)


def is_weak(operand: Any) -> bool:
    return operand._value.type.weak if type(operand) is Traced else type(operand) in NUMBERS


def is_sparse(array: Any) -> bool:
    if type(array) is Traced:
        return not array._value.dense
    return isinstance(array, Tensor) and not is_dense(array.format)


def to_numpy(array: Any) -> Any:
    return array.to_numpy() if isinstance(array, Tensor) else array


def perform(formula: Formula, *args: Any) -> Any:
    """Apply a formula. Under `jit` it is fused with its neighbours."""
    if Traced not in map(type, args):
        return formula(*args)
    inputs = tuple(map(value_of, args))
    described = {operand_name(n): value.type for n, value in enumerate(inputs)}
    sizes, offsets = dict(formula.sizes), dict(formula.offsets)
    value = Value(formula, inputs, describe(formula.program, described, sizes, offsets).type)
    # Readers skip gaps by their fill value. If only a call can tell it, as for `A > limit`,
    # or if one element becomes a scalar, they get the finished value and not its formula.
    unknown_fill = not value.dense and value.type.fill is None
    one_element = not value.type.shape and isinstance(formula.body, syntax.Ref)
    if unknown_fill or one_element:
        (example,) = examples([value])
        value = _known(formula, inputs, example)
    return Traced(value)


def direct(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function that needs whole arrays. Under `jit` it runs between kernels.

    The shape and type of its result must follow from those of its arguments.
    """
    if Traced not in map(type, args):
        return function(*args)
    inputs = tuple(map(value_of, args))
    example = function(*examples(inputs))
    return Traced(_known(function, inputs, example))


def made(function: Callable[[], Any]) -> Any:
    """A new array. Under `jit` each call makes its own, to which traced values can be assigned."""
    return Traced(_known(function, (), function())) if TRACING.get() else function()


def argument(name: str, example: Any) -> Traced:
    return Traced(_known(Argument(name), (), example))


def value_of(array: Any) -> Value:
    if type(array) is not Traced:
        return _known(Constant(), (), array)
    if array._value.changed_views:
        raise KindError(
            "under rf.jit, updating a slice, a transpose or a new shape does not reach the dense "
            "array that it is a view of; write x[key] += y, or update a copy of the view"
        )
    return array._value


def _known(source: Any, args: tuple[Value, ...], example: Any) -> Value:
    operand = operands.take("of a traced function", example)
    return Value(source, args, operand.type, example, len(operand.storage.values))


def _a_kernel(
    kernel: Kernel, sizes: Any, fixed: dict[str, Any], names: tuple[str, ...], *arrays: Any
) -> Any:
    return kernel(sizes, **fixed, **dict(zip(names, arrays, strict=True)))


def _with_fill_value(array: Any, value: Any) -> Tensor:
    return asarray(array).with_fill_value(value)


def _prune(array: Any) -> Tensor:
    return asarray(array).prune()
