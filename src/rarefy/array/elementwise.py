"""Operators and NumPy's other elementwise functions, with broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from rarefy.array import views
from rarefy.array.axes import Shape, broadcast_shape, integer
from rarefy.array.formula import Formula, names, operand_name, read_broadcast
from rarefy.array.graph import Argument
from rarefy.array.tracing import (
    NUMBERS,
    Traced,
    as_array,
    as_operand,
    direct,
    is_array_like,
    is_sparse,
    is_weak,
    perform,
    value_of,
)
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.syntax import Literal, Node, Statement, apply
from rarefy.core.interop import dask_array_among
from rarefy.core.kernels import build

# These can decide a pattern or simplify an operator, so they are compiled in. Other numbers are
# operands, so that a new one needs no new kernel.
_TELLING = {0, 1, -1, 2, 0.5, math.inf, -math.inf}
_ARITHMETIC = "add", "subtract", "multiply", "divide"


def pointwise(function: str | Callable[..., Node], *values: Any) -> Any:
    """Apply a function of the notation, or one that builds an expression from its arguments."""
    args = list(map(as_operand, values))
    tracing = Traced in map(type, args)
    if tracing and all(map(is_weak, args)):
        row = OPERATORS.get(function) if isinstance(function, str) else None
        if row and row.python:
            return direct(row.python, *args)
    # A trace has to know the fill values, which dense arithmetic lacks. Its numbers often follow
    # the shapes, as in `x / len(x)`.
    fixed = tracing and (function not in _ARITHMETIC or any(map(is_sparse, args)))
    if function == "power" and type(args[1]) is int and args[1] < 0:
        fixed = True  # compiled in, so that an integer base is refused as in NumPy
    kinds = tuple(
        Literal(arg) if _is_number(arg) and (fixed or arg in _TELLING) else _shape(arg)
        for arg in args
    )
    arrays = (arg for arg, kind in zip(args, kinds, strict=True) if type(kind) is tuple)
    return perform(_formula(function, kinds), *arrays)


def _is_number(operand: Any) -> bool:
    return type(operand) in NUMBERS or isinstance(operand, np.generic)


def _shape(operand: Any) -> Shape:
    return getattr(operand, "shape", ())


@lru_cache(maxsize=1024)
def _formula(function: str | Callable[..., Node], kinds: tuple[Literal | Shape, ...]) -> Formula:
    shapes = [kind for kind in kinds if not isinstance(kind, Literal)]
    result = broadcast_shape(shapes)
    indices = names(len(result))
    reads = (read_broadcast(n, shape, indices, result) for n, shape in enumerate(shapes))
    args = [kind if isinstance(kind, Literal) else next(reads) for kind in kinds]
    return Formula(indices, function(*args) if callable(function) else apply(function, *args))


def binary(function: str, left: Any, right: Any) -> Any:
    if is_array_like(left) and is_array_like(right):
        return pointwise(function, left, right)
    if dask_array_among((left, right)) is not None:  # a kernel's result is then lazy
        return _formula(function, (left.shape, right.shape))(left, right)
    return NotImplemented


def in_place(function: str, target: Any, value: Any) -> Any:
    """`target += value` and its like. The target keeps its format and its type."""
    if not is_array_like(value):
        return NotImplemented
    other = as_operand(value)
    if is_weak(target) or _is_traced_scalar(target):
        return pointwise(function, target, other)
    if broadcast_shape([target.shape, _shape(other)]) != target.shape:
        raise InvalidError(
            f"a tensor of shape {target.shape} cannot be updated with one of shape {other.shape}"
        )
    if Traced in (type(target), type(other)):
        return _rebound(function, target, other)
    indices = names(target.ndim)
    change = read_broadcast(1, _shape(other), indices, target.shape)
    update = Statement(operand_name(0), indices, change, function)
    return build((update,))(operand0=target, operand1=other)


def _is_traced_scalar(array: Any) -> bool:
    """Such as a sum, which `+=` replaces and does not change. An argument may be a 0-d array."""
    if type(array) is not Traced or array.shape:
        return False
    return not isinstance(value_of(array).source, Argument)


def _rebound(function: str, target: Any, other: Any) -> Any:
    if type(target) is not Traced or isinstance(value_of(target).source, Argument):
        raise KindError("a function under rf.jit cannot update arrays in place; write x = x + y")
    result = pointwise(function, target, other)
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise KindError(f"an array of {target.dtype} cannot be updated with {result.dtype}")
    for base in views.bases(value_of(target)):
        base.changed_views[id(target)] = target
    # Every name for the target sees the change, as it would without tracing.
    target._value = value_of(cast(result, target.dtype))
    return target


def cast(array: Any, dtype: Any) -> Any:
    """With the values cast. It is the same array if they already have that type."""
    wanted = dtypes.element_type(dtype)
    return array if array.dtype == wanted else pointwise(wanted.name, array)


def where(condition: Any, x: Any, y: Any) -> Any:
    return pointwise("where", condition, x, y)


def conj(x: Any) -> Any:
    return pointwise("conjugate" if x.dtype.kind == "c" else "real", x)


def angle(z: Any, deg: bool = False) -> Any:
    return pointwise("angle", z) * (180 / math.pi) if deg else pointwise("angle", z)


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if as_array(a).dtype.kind in "iu":  # as in NumPy, a bound that the type cannot pass is none
        limits = np.iinfo(as_array(a).dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None:
        return pointwise("positive", a) if high is None else pointwise("minimum", a, high)
    return pointwise("maximum", a, low) if high is None else pointwise("clip", a, low, high)


def around(a: Any, decimals: int = 0) -> Any:
    places = integer(decimals, "decimals")
    if not places or (a.dtype.kind in "iu" and places > 0):
        return pointwise("round", a)
    if abs(places) > 308:
        raise InvalidError(f"decimals lies between -308 and 308, unlike {places}")
    rounding = _round_fraction if places > 0 else _round_whole
    return cast(pointwise(rounding, a, 10.0 ** abs(places)), a.dtype)


def _round_fraction(x: Node, scale: Node) -> Node:
    return apply("divide", apply("rint", apply("multiply", x, scale)), scale)


def _round_whole(x: Node, scale: Node) -> Node:
    return apply("multiply", apply("rint", apply("divide", x, scale)), scale)


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return pointwise(_close, a, b, rtol, atol, bool(equal_nan))


def _close(a: Node, b: Node, rtol: Node, atol: Node, equal_nan: Node) -> Node:
    b = apply("multiply", b, Literal(1.0))  # integers would wrap in the difference
    bound = apply("add", atol, apply("multiply", rtol, apply("abs", b)))
    near = apply("less_equal", apply("abs", apply("subtract", a, b)), bound)
    near = apply("logical_and", near, apply("isfinite", b))
    return apply("logical_or", near, _same(a, b, equal_nan))


def _same(a: Node, b: Node, equal_nan: Node) -> Node:
    both_nan = apply("logical_and", apply("isnan", a), apply("isnan", b))
    return apply("logical_or", apply("equal", a, b), apply("logical_and", both_nan, equal_nan))


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return isclose(a, b, rtol, atol, equal_nan).all()


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    first, second = as_array(a1), as_array(a2)
    return first.shape == second.shape and pointwise(_same, first, second, bool(equal_nan)).all()


def without_nan(x: Any, replacement: Any) -> Any:
    return x if x.dtype.kind in "biu" else pointwise(_unless_nan, x, replacement)


def _unless_nan(x: Node, replacement: Node) -> Node:
    return apply("where", apply("isnan", x), replacement, x)


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind in "biu":
        return x.copy()
    if x.dtype.kind != "f":
        raise KindError(f"nan_to_num is not supported for {x.dtype}")
    largest = np.finfo(x.dtype).max
    given = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    return pointwise(_finite, x, *map(x.dtype.type, given))


def _finite(x: Node, nan: Node, high: Node, low: Node) -> Node:
    bound = apply("where", apply("signbit", x), low, high)
    return apply("where", apply("isfinite", x), x, apply("where", apply("isnan", x), nan, bound))
