"""Checks on axes and shapes, in NumPy's terms."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from rarefy.base.errors import InvalidError, KindError, RarefyError

Shape: TypeAlias = tuple[int, ...]


class AxisError(RarefyError, np.exceptions.AxisError):
    """An axis lies outside its range. Code written for NumPy catches it too."""


def integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except RarefyError:
        raise
    except TypeError:
        raise KindError(f"{what} is an integer, not {value!r}") from None


def integers(values: Any, what: str) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    return tuple(integer(value, what) for value in (values if np.iterable(values) else [values]))


def one_axis(axis: Any, ndim: int) -> int:
    number = integer(axis, "an axis")
    if not -ndim <= number < ndim:
        raise AxisError(f"axis {number} is out of range for {ndim} dimensions")
    return number % ndim


def some_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    """Distinct axes. None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    chosen = tuple(one_axis(axis, ndim) for axis in integers(axes, "an axis"))
    if len(set(chosen)) < len(chosen):
        raise InvalidError(f"the axes {axes} name a dimension twice")
    return chosen


def with_side(shape: Shape, dim: int, side: int) -> Shape:
    return (*shape[:dim], side, *shape[dim + 1 :])


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    """`np.broadcast_shapes`, which itself refuses more than 2**63 elements."""
    rank = max(map(len, shapes), default=0)
    result = []
    for sides in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        if len(long := set(sides) - {1}) > 1:
            raise InvalidError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
        result.append(long.pop() if long else 1)
    return tuple(result)
