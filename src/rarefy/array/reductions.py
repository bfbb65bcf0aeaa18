"""Reductions along axes. Gaps count, and yet the work follows the stored entries."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np

from rarefy.array.axes import one_axis, some_axes
from rarefy.array.elementwise import cast, pointwise, where, without_nan
from rarefy.array.formula import Formula, names, read
from rarefy.array.methods import Axes
from rarefy.array.rearranging import expand_dims
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import direct, perform
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import (
    IndexValue,
    Literal,
    Node,
    Reduction,
    Sampled,
    Stored,
    apply,
)
from rarefy.core.construct import asarray

_NOWHERE = Literal(np.int64(np.iinfo(np.int64).max))


def reduce(function: str, a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """A reduction of the notation, or one by an associative operator."""
    return _reduced(function, (), a, axis, keepdims)


def _reduced(function: str, first: tuple[str, ...], a: Any, axis: Axes, keepdims: bool) -> Any:
    """With the functions `first` applied to each element before, in the same kernel."""
    axes = some_axes(axis, a.ndim)
    if function in ("max", "min") and not _count(a, axes):
        raise InvalidError(f"a tensor of shape {a.shape} has no {function} along axes {axes}")
    return perform(_formula(function, first, a.ndim, axes, bool(keepdims)), a)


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


def _count(a: Any, axis: Axes) -> int:
    return math.prod(a.shape[dim] for dim in some_axes(axis, a.ndim))


def total(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    if dtype is None:
        return reduce("sum", a, axis, keepdims=keepdims)
    return _reduced("add", (dtypes.element_type(dtype).name,), a, axis, keepdims)


def product(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    if dtype is None:
        return reduce("prod", a, axis, keepdims=keepdims)
    return _reduced("multiply", (dtypes.element_type(dtype).name,), a, axis, keepdims)


def count_nonzero(a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    return _reduced("sum", ("bool",), a, axis, keepdims)


def inexact_type(dtype: dtypes.DType) -> dtypes.DType:
    return dtypes.FLOAT64 if dtype.kind in "biu" else dtype


def mean(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    wanted = inexact_type(a.dtype) if dtype is None else dtypes.element_type(dtype)
    summed = total(a, axis, dtypes.accumulator(wanted), keepdims=keepdims)
    return cast(_over(summed, _count(a, axis)), wanted)


def _over(summed: Any, count: float) -> Any:
    # A gap divided by zero would stay a zero, where NumPy has nan.
    return summed / float(count) if count > 0 else summed + math.nan


def var(
    a: Any, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    values = cast(a, inexact_type(a.dtype) if dtype is None else dtype)
    axes = some_axes(axis, a.ndim)
    result = direct(partial(_variance, axes=axes, ddof=ddof), values)
    return expand_dims(result, axes) if keepdims else result


def _variance(a: Any, axes: tuple[int, ...], ddof: float) -> Any:
    """Entries and gaps are summed apart, since subtracting the mean would fill every gap."""
    tensor, count = asarray(cast(a, dtypes.accumulator(a.dtype))), _count(a, axes)
    indices = names(a.ndim)
    over = tuple(indices[dim] for dim in axes)
    kept = tuple(index for index in indices if index not in over)
    element, centre = read(0, *indices), read(1, *kept)

    def spread(value: Node) -> Node:
        return apply("square", apply("abs", apply("subtract", value, centre)))

    entries = Reduction("sum", over, Sampled(element, spread(element)))
    gaps = apply("subtract", read(3), Reduction("sum", over, Stored(element)))
    of_gaps = apply("where", gaps, apply("multiply", gaps, spread(read(2))), Literal(0))
    formula = Formula(kept, apply("add", entries, of_gaps))
    summed = formula(tensor, mean(tensor, axes), tensor.fill_value, float(count))
    return cast(_over(summed, count - ddof), np.zeros(0, a.dtype).real.dtype)


def std(
    a: Any, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def place_of(function: str, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    """`argmax` or `argmin`, where `function` is max or min."""
    source, dim = (reshape(a, -1), 0) if axis is None else (a, one_axis(axis, a.ndim))
    place = direct(partial(_first_match, dim=dim), source, reduce(function, source, dim))
    return expand_dims(place, some_axes(axis, a.ndim)) if keepdims else place


def _first_match(a: Any, best: Any, dim: int) -> Any:
    """The first place along `dim` that holds `best`, be it an entry or a gap."""
    tensor, indices = asarray(a), names(a.ndim)
    along, kept = Affine.of(indices[dim]), indices[:dim] + indices[dim + 1 :]

    def at(subscript: Affine[str]) -> Node:
        return read(0, *indices[:dim], subscript, *indices[dim + 1 :])

    def matches(value: Node) -> Node:
        return apply("logical_or", apply("equal", value, read(1, *kept)), apply("isnan", value))

    def first(candidate: Node, condition: Node) -> Node:
        test = apply("logical_and", Stored(candidate), condition)
        return Reduction("min", (indices[dim],), apply("where", test, IndexValue(along), _NOWHERE))

    entry = first(at(along), matches(at(along)))
    # The first gap is at the start, or else right after an entry.
    after_entry = first(at(along + -1), apply("logical_not", Stored(at(along))))
    gap = apply("where", Stored(at(Affine())), after_entry, Literal(0))
    body = apply("minimum", entry, apply("where", matches(read(2)), gap, _NOWHERE))
    formula = Formula(kept, body, ((indices[dim], a.shape[dim]),))
    return formula(tensor, best, tensor.fill_value)


def nansum(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return total(without_nan(a, 0), axis, dtype, keepdims=keepdims)


def nanprod(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return product(without_nan(a, 1), axis, dtype, keepdims=keepdims)


def nanmean(a: Any, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    wanted = inexact_type(a.dtype) if dtype is None else dtypes.element_type(dtype)
    summed = nansum(a, axis, dtypes.accumulator(wanted), keepdims=keepdims)
    count = _reduced("add", ("isnan", "logical_not", "float64"), a, axis, keepdims)
    return cast(where(count, pointwise("divide", summed, count), math.nan), wanted)


def nan_extreme(function: str, a: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
    """`nanmax` or `nanmin`, where `function` is max or min."""
    loser = -math.inf if function == "max" else math.inf
    best = reduce(function, without_nan(a, loser), axis, keepdims=keepdims)
    if a.dtype.kind in "biu":
        return best
    return where(_reduced("all", ("isnan",), a, axis, keepdims), math.nan, best)


def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Any:
    """`np.linalg.norm`, but for the norms that need singular values."""
    axes, values = some_axes(axis, x.ndim), cast(x, inexact_type(x.dtype))
    # With no elements, the greatest magnitude is 0, as their sum is.
    extreme = "min" if isinstance(ord, Real) and ord < 0 else "max" if _count(x, axes) else "sum"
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
