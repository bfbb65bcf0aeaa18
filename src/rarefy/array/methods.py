"""The operators and methods that make a `Tensor`, or its stand-in under `jit`, an array."""

from __future__ import annotations

import importlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

from rarefy.base.dtypes import DType
from rarefy.base.errors import InvalidError, KindError

Axes: TypeAlias = int | Sequence[int] | None


@cache
def _load(module: str) -> Any:
    # Quicker than an import statement in each method, which a small product would notice.
    return importlib.import_module(f"rarefy.array.{module}")


def _call(function: str, *args: Any, **options: Any) -> Any:
    return _load("dispatch").call_function(function, args, options)


def _unary(function: str) -> Callable[[Any], Any]:
    return lambda self: _load("elementwise").pointwise(function, self)


def _binary(function: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _load("elementwise").binary(function, self, other)


def _arithmetic(function: str) -> tuple[Callable[[Any, Any], Any], ...]:
    """The plain, the reflected and the in-place operator."""
    return (
        _binary(function),
        lambda self, other: _load("elementwise").binary(function, other, self),
        lambda self, other: _load("elementwise").in_place(function, self, other),
    )


def _reduction(function: str, doc: str) -> Callable[..., Any]:
    def method(self: Any, axis: Axes = None, *args: Any, **options: Any) -> Any:
        return _call(function, self, axis, *args, **options)

    method.__name__ = method.__qualname__ = function
    method.__doc__ = f"{doc} Gaps count. It takes `axis` and `keepdims`, as `np.{function}` does."
    return method


def _unpacked(numbers: tuple[Any, ...]) -> Any:
    """NumPy's methods take `f(2, 3)` and `f((2, 3))` alike."""
    return numbers[0] if len(numbers) == 1 else numbers


class ArrayMethods:
    """Thin methods. Each loads the module that does its work."""

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[int, ...]: ...
        @property
        def dtype(self) -> DType: ...

    __array_priority__ = 20.0  # above SciPy's, which then lets the reflected operators run
    __pandas_priority__ = 5000  # the same for pandas

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")

    sum = _reduction("sum", "The sum.")
    prod = _reduction("prod", "The product.")
    max = _reduction("max", "The greatest element.")
    min = _reduction("min", "The least element.")
    any = _reduction("any", "Whether any element is true.")
    all = _reduction("all", "Whether every element is true.")
    mean = _reduction("mean", "The mean.")
    var = _reduction("var", "The variance.")
    std = _reduction("std", "The standard deviation.")
    argmax = _reduction("argmax", "The first place of the greatest element.")
    argmin = _reduction("argmin", "The first place of the least element.")

    if not TYPE_CHECKING:  # or any misspelled attribute would pass the type checker

        def __getattr__(self, name):
            raise _load("spellings").missing(self, name)

    def __round__(self, ndigits: int | None = None) -> Any:
        return self.round(ndigits or 0)

    def __matmul__(self, other: Any) -> Any:
        return _load("products").matmul_operator(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return _load("products").matmul_operator(other, self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __getitem__(self, key: Any) -> Any:
        return _load("indexing").getitem(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _load("assignment").setitem(self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise KindError("a tensor with no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[n] for n in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        if self.size != 1:
            raise InvalidError(
                f"the truth of a tensor of shape {self.shape} is ambiguous; use any() or all()"
            )
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return _load("dispatch").array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _load("dispatch").array_function(function, types, args, options)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements, gaps included. `nnz` counts the stored ones."""
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        """With the dimensions reversed. It shares the buffers."""
        return self.transpose()

    @property
    def mT(self) -> Any:
        """With the last two dimensions swapped. It shares the buffers."""
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Any:
        """The real part."""
        return _load("elementwise").pointwise("real", self)

    @property
    def imag(self) -> Any:
        """The imaginary part."""
        return _load("elementwise").pointwise("imag", self)

    def conj(self) -> Any:
        """The complex conjugate."""
        return _load("elementwise").conj(self)

    conjugate = conj

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        """With each element limited to the range from `min` to `max`."""
        return _call("clip", self, min, max, out=out)

    def round(self, decimals: int = 0, out: Any = None) -> Any:
        """With each element rounded to this many decimals, and halves to even."""
        return _call("round", self, decimals, out=out)

    def dot(self, other: Any, out: Any = None) -> Any:
        """The product that `np.dot` gives."""
        return _call("dot", self, other) if out is None else _call("dot", self, other, out=out)

    def cumsum(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
        """The running sums along an axis. A line with no entries stays gaps."""
        return _call("cumsum", self, axis, dtype, out=out)

    def argsort(self, axis: int | None = -1, **options: Any) -> Any:
        """The places that sort each line, as a NumPy array. Equal elements keep their order."""
        return _call("argsort", self, axis, **options)

    def transpose(self, *axes: Any) -> Any:
        """With the dimensions in this order, by default reversed. It shares the buffers."""
        return _load("rearranging").transpose(self, _unpacked(axes) if axes else None)

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        """With two dimensions swapped. It shares the buffers."""
        return _load("rearranging").swapaxes(self, axis1, axis2)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        """The same elements in another shape, in which one side may be -1."""
        return _load("reshaping").reshape(self, _unpacked(shape), order)

    def ravel(self, order: str = "C") -> Any:
        """The same elements in one dimension."""
        return self.reshape(-1, order=order)

    def flatten(self, order: str = "C") -> Any:
        """The same elements in one dimension, and in new buffers."""
        vector = self.ravel(order)
        return vector if self.ndim > 1 and _load("tracing").is_sparse(self) else vector.copy()

    def squeeze(self, axis: Axes = None) -> Any:
        """Without these dimensions of length 1, by default without all such."""
        return _load("rearranging").squeeze(self, axis)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        """The diagonal of two dimensions, which becomes the last dimension."""
        return _load("rearranging").diagonal(self, offset, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        """The sum of a diagonal."""
        return self.diagonal(offset, axis1, axis2).sum(-1)

    def nonzero(self) -> Any:
        """The coordinates of the elements that are not zero, one array for each dimension."""
        return _load("selection").nonzero(self)

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise KindError(f"a tensor of shape {self.shape} is not one number")
        return operator.getitem(self, (0,) * self.ndim).item()
