"""Means and variances, with and without the elements that are nan."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rarefy.array import elementwise
from rarefy.array.axes import some_axes
from rarefy.array.elementwise import cast, pointwise
from rarefy.array.formula import Formula, names, read
from rarefy.array.methods import Axes
from rarefy.array.rearranging import broadcast_to, expand_dims
from rarefy.array.reductions import count, count_numbers, inexact_type, nansum, total
from rarefy.array.reshaping import reshape
from rarefy.array.tracing import as_array, direct, is_weak
from rarefy.base import dtypes
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.syntax import Literal, Node, Reduction, Sampled, Stored, apply
from rarefy.core.construct import asarray


def average(
    skips_nan: bool,
    a: Any,
    axis: Axes = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    """`nanmean` or `mean`."""
    wanted = inexact_type(a.dtype) if dtype is None else dtypes.element_type(dtype)
    add = nansum if skips_nan else total
    summed = add(a, axis, dtypes.accumulator(wanted), keepdims=keepdims, where=where)
    if skips_nan:
        terms = count_numbers(a, axis, keepdims, where)
    elif where is True:
        terms = count(a, axis)
    else:
        terms = total(broadcast_to(cast(as_array(where), bool), a.shape), axis, keepdims=keepdims)
    return cast(_over(summed, terms), wanted)


def _over(summed: Any, terms: Any) -> Any:
    # A gap divided by zero would stay a zero, where NumPy has nan.
    if type(terms) in (int, float):
        return summed / float(terms) if terms > 0 else summed + math.nan
    return elementwise.where(terms > 0, pointwise("divide", summed, terms), math.nan)


def _spread(skips_nan: bool, root: bool) -> Callable[..., Any]:
    def spread(
        a: Any,
        axis: Axes = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        if ddof and correction is not None:
            raise InvalidError("ddof and correction mean the same, so give only one of them")
        if dtype is None:
            dtype = inexact_type(a.dtype)
            if mean is not None and not is_weak(mean):
                dtype = np.result_type(dtype, as_array(mean).dtype)
        values = cast(a, dtype)
        axes = some_axes(axis, a.ndim)
        variance = partial(_variance, axes=axes, ddof=correction or ddof, skips_nan=skips_nan)
        result = direct(variance, values, *(() if mean is None else (as_array(mean),)))
        result = expand_dims(result, axes) if keepdims else result
        return np.sqrt(result) if root else result

    return spread


var, std = _spread(skips_nan=False, root=False), _spread(skips_nan=False, root=True)
nanvar, nanstd = _spread(skips_nan=True, root=False), _spread(skips_nan=True, root=True)


def _variance(
    a: Any, mean: Any = None, *, axes: tuple[int, ...], ddof: float, skips_nan: bool
) -> Any:
    """Entries and gaps are summed apart, since subtracting the mean would fill every gap."""
    tensor, length = asarray(cast(a, dtypes.accumulator(a.dtype))), count(a, axes)
    indices = names(a.ndim)
    over = tuple(indices[dim] for dim in axes)
    kept = tuple(index for index in indices if index not in over)
    element, centre = read(0, *indices), read(1, *kept)
    if mean is None:
        mean = average(skips_nan, tensor, axes)
    else:
        sides = [1 if dim in axes else side for dim, side in enumerate(a.shape)]
        mean = reshape(broadcast_to(mean, sides), [a.shape[indices.index(i)] for i in kept])

    def squared(value: Node) -> Node:
        square = apply("square", apply("abs", apply("subtract", value, centre)))
        return apply("where", apply("isnan", value), Literal(0), square) if skips_nan else square

    entries = Reduction("sum", over, Sampled(element, squared(element)))
    gaps = apply("subtract", read(3), Reduction("sum", over, Stored(element)))
    of_gaps = apply("where", gaps, apply("multiply", gaps, squared(read(2))), Literal(0))
    formula = Formula(kept, apply("add", entries, of_gaps))
    summed = formula(tensor, mean, tensor.fill_value, float(length))
    terms = count_numbers(tensor, axes, False) if skips_nan else length
    return cast(_over(summed, terms - float(ddof)), np.zeros(0, a.dtype).real.dtype)
