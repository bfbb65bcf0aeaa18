"""Reductions along axes. Gaps count, and yet the work follows the stored entries."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial, wraps
from numbers import Real
from typing import Any

import numpy as np

from rarefy.array import elementwise
from rarefy.array.axes import Shape, broadcast_shape, one_axis, some_axes
from rarefy.array.elementwise import cast, pointwise, without_nan
from rarefy.array.formula import Formula, names, read, read_broadcast
from rarefy.array.methods import Axes
from rarefy.array.rearranging import expand_dims
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import as_array, direct, perform
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.syntax import (
    Literal,
    Node,
    Reduction,
    apply,
)

_LOSERS = {"max": -math.inf, "min": math.inf}
_OPERATORS = {
    **{"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"},
    **{"any": "logical_or", "all": "logical_and"},
}


def reduce(
    function: str,
    a: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """A reduction of the notation, or one by an associative operator."""
    return _reduced(function, (), a, axis, keepdims, initial, where)


def _reduced(
    function: str,
    first: tuple[str, ...],
    a: Any,
    axis: Axes,
    keepdims: bool,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """With the functions `first` applied to each element before, in the same kernel."""
    axes, operator = some_axes(axis, a.ndim), _OPERATORS.get(function, function)
    if function in ("max", "min") and initial is None:
        if not count(a, axes):
            raise InvalidError(f"a tensor of shape {a.shape} has no {function} along axes {axes}")
        if where is not True:
            raise InvalidError(f"{function} has no identity, so with `where` it needs `initial`")
    elif function in ("max", "min"):
        function = operator  # which takes a reduction of no elements
    formula = _formula(function, first, a.ndim, axes, bool(keepdims))
    if where is True:
        result = perform(formula, a)
    else:
        mask = as_array(where)
        identity = Literal(a.dtype.type(OPERATORS[operator].identity(a.dtype)))
        result = perform(_masked(formula, a.shape, mask.shape, identity), a, mask)
    if initial is None:
        return result
    return pointwise(operator, result, cast(as_array(initial), result.dtype))


@lru_cache(maxsize=1024)
def _formula(
    function: str, first: tuple[str, ...], rank: int, axes: tuple[int, ...], keepdims: bool
) -> Formula:
    indices = names(rank)
    body: Node = read(0, *indices)
    for step in first:
        body = apply(step, body)
    units = {dim: f"unit{dim}" for dim in axes if keepdims}
    kept = tuple(units.get(dim, i) for dim, i in enumerate(indices) if keepdims or dim not in axes)
    total = Reduction(function, tuple(indices[dim] for dim in sorted(axes)), body)
    return Formula(kept, total, tuple((unit, 1) for unit in units.values()))


@lru_cache(maxsize=256)
def _masked(formula: Formula, shape: Shape, mask: Shape, identity: Literal) -> Formula:
    """The same reduction, of the elements at which a second operand is true."""
    if broadcast_shape([shape, mask]) != shape:
        raise InvalidError(f"`where` has the shape {mask}, which does not broadcast to {shape}")
    assert isinstance(formula.body, Reduction)
    chosen = read_broadcast(1, mask, names(len(shape)), shape)
    terms = apply("where", chosen, formula.body.body, identity)
    return replace(formula, body=replace(formula.body, body=terms))


def count(a: Any, axis: Axes) -> int:
    return math.prod(a.shape[dim] for dim in some_axes(axis, a.ndim))


def _widening(function: str) -> Callable[..., Any]:
    """`sum` or `prod`, which widen small integers unless they are given a type."""

    def reduction(
        a: Any,
        axis: Axes = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        if dtype is None:
            return _reduced(function, (), a, axis, keepdims, initial, where)
        element = dtypes.element_type(dtype)
        if where is not True:
            a = cast(a, element)  # so that the identity has that type too
        return _reduced(_OPERATORS[function], (element.name,), a, axis, keepdims, initial, where)

    return reduction


total, product = _widening("sum"), _widening("prod")


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("sum", ("bool",), a, axis, keepdims)


def inexact_type(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.FLOAT64 if dtype.kind in "biu" else dtype


def place_of(function: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """`argmax` or `argmin`, where `function` is max or min."""
    source, dim = (reshape(a, -1), 0) if axis is None else (a, one_axis(axis, a.ndim))
    if not source.shape[dim]:
        raise InvalidError(f"a tensor of shape {a.shape} has no arg{function} along axis {axis}")
    place = reduce(f"arg{function}", source, dim)
    return expand_dims(place, some_axes(axis, a.ndim)) if keepdims else place


def nan_place_of(function: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """`nanargmax` or `nanargmin`, where `function` is max or min."""
    if a.dtype.kind not in "biu":
        a = direct(partial(_refuse_all_nan, function, axis=axis), a)
    return place_of(function, without_nan(a, _LOSERS[function]), axis, keepdims=keepdims)


def _refuse_all_nan(function: str, a: Any, axis: int | None) -> Any:
    if count(a, axis) and _reduced("all", ("isnan",), a, axis, False).any():
        raise InvalidError(f"All-NaN slice encountered: it has no nanarg{function}")
    return a


def _skipping_nan(reduction: Callable[..., Any], identity: int) -> Callable[..., Any]:
    @wraps(reduction)
    def skipping(a: Any, *args: Any, **options: Any) -> Any:
        return reduction(without_nan(a, identity), *args, **options)

    return skipping


nansum, nanprod = _skipping_nan(total, 0), _skipping_nan(product, 1)


def count_numbers(a: Any, axis: Axes, keepdims: bool, where: Any = True) -> Any:
    """How many elements are not nan, as floats, since there may be more than 2**63."""
    return _reduced("add", ("isnan", "logical_not", "float64"), a, axis, keepdims, None, where)


def nan_extreme(
    function: str,
    a: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """`nanmax` or `nanmin`, where `function` is max or min."""
    best = _reduced(function, (), without_nan(a, _LOSERS[function]), axis, keepdims, initial, where)
    if a.dtype.kind in "biu" or initial is not None:
        return best
    return elementwise.where(_reduced("all", ("isnan",), a, axis, keepdims), math.nan, best)


def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    """`np.linalg.norm`, but for the norms that need singular values."""
    axes, values = some_axes(axis, x.ndim), cast(x, inexact_type(x.dtype))
    # With no elements, the greatest magnitude is 0, as their sum is.
    extreme = "min" if isinstance(ord, Real) and ord < 0 else "max" if count(x, axes) else "sum"
    if ord is None or (ord, len(axes)) in ((2, 1), ("fro", 2)):
        return np.sqrt(_reduced("sum", ("abs", "square"), values, axes, keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        if math.isinf(ord):
            return _reduced(extreme, ("abs",), values, axes, keepdims)
        if ord == 0:
            return total(values != 0, axes, np.zeros(0, values.dtype).real.dtype, keepdims=keepdims)
        return total(abs(values) ** ord, axes, keepdims=keepdims) ** (1 / ord)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        # In one formula the sums can be sparse, so that a huge side costs nothing.
        indices, summed = names(x.ndim), axes[math.isinf(ord)]
        whole = _formula(extreme, (), x.ndim, axes, bool(keepdims))
        sums = Reduction("sum", (indices[summed],), apply("abs", read(0, *indices)))
        body = Reduction(extreme, (indices[sum(axes) - summed],), sums)
        return perform(replace(whole, body=body), values)
    raise KindError(f"the norm {ord!r} over {len(axes)} axes is not supported")
