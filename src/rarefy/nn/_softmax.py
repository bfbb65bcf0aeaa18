"""Softmax over the stored entries."""

from __future__ import annotations

from functools import cache
from typing import Any

from rarefy.array.axes import some_axes
from rarefy.array.formula import Formula, names, read
from rarefy.array.methods import Axes
from rarefy.array.reductions import inexact_type
from rarefy.array.tracing import as_array, perform
from rarefy.base import dtypes
from rarefy.base.errors import KindError
from rarefy.compiler.algebra.syntax import Literal, Node, Reduction, Sampled, Stored, apply
from rarefy.core.interop.gradients import warn_if_learned


def softmax(x: Any, axis: Axes = -1) -> Any:
    """The softmax of the stored entries along `axis`. Gaps take no part, and are 0 in the result.

    The result has the pattern of `x`. A dense array stores every element.
    """
    array = as_array(x.detach() if warn_if_learned("softmax", x) else x)
    if array.dtype.kind == "c":
        raise KindError(f"softmax is not defined for {array.dtype}")
    formula = _formula(array.ndim, some_axes(axis, array.ndim), inexact_type(array.dtype))
    return perform(formula, array)


@cache
def _formula(rank: int, axes: tuple[int, ...], dtype: dtypes.DType) -> Formula:
    carried = dtypes.accumulator(dtype).name

    def over(letter: str) -> tuple[str, ...]:
        return tuple(f"{letter}{dim}" for dim in axes)

    def element(letter: str) -> Node:
        indices = (f"{letter if dim in axes else 'i'}{dim}" for dim in range(rank))
        return apply(carried, read(0, *indices))

    def weight(letter: str) -> Node:
        # Less the greatest entry, so that exp cannot overflow.
        entry = apply("where", Stored(element("k")), element("k"), Literal(-float("inf")))
        return apply(
            "exp", apply("subtract", element(letter), Reduction("maximum", over("k"), entry))
        )

    total = Reduction("sum", over("j"), Sampled(element("j"), weight("j")))
    share = apply(dtype.name, apply("divide", weight("i"), total))
    return Formula(names(rank), Sampled(element("i"), share))
