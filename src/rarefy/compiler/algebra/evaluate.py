"""The value of an expression that uses no index, such as a result's fill value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import Array, DType
from rarefy.compiler.algebra.expr import Call, Const, Expr, Extent, Scalar, constant
from rarefy.compiler.algebra.operators import WHERE, Operator


def call(dtype: DType, op: Operator, *args: Expr) -> Expr:
    """A `Call`, folded if its arguments are constants."""
    if op is WHERE and isinstance(args[0], Const):
        return args[1] if args[0].value else args[2]
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if len(values) == len(args):
        return constant(dtype, _apply(op, values))
    return Call(dtype, op, args)


def evaluate(expr: Expr, buffers: Mapping[str, Array], numbers: dict[str, int]) -> Any:
    match expr:
        case Const():
            return expr.value
        case Scalar(buffer=name):
            return buffers[name].reshape(-1)[0]
        case Extent(size=size):
            return np.int64(size.value(numbers))
    assert isinstance(expr, Call)
    values = [evaluate(arg, buffers, numbers) for arg in expr.args]
    return dtypes.convert(_apply(expr.op, values), expr.dtype)


def _apply(op: Operator, values: list[Any]) -> Any:
    with np.errstate(all="ignore"):
        if op.name == "power" and values[1].dtype.kind == "i" and values[1] < 0:
            return values[0] ** (values[1] & 1) if abs(values[0]) == 1 else 0  # NumPy would raise
        return (op.fold or op.ufunc)(*values)
