"""Emits one operator of the table on numbers of one type."""

from __future__ import annotations

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.operators import CAST, WHERE, Operator
from rarefy.loops import numbers
from rarefy.loops.numbers import Complex, Number
from rarefy.loops.values import (
    Value,
    cast,
)


def apply(op: Operator, dtype: DType, *args: Number) -> Number:
    if op is CAST:
        return numbers.convert(args[0], dtype)
    if op.half is not None and dtypes.is_half(dtype):
        return op.half(dtype, *args)
    emit = op.complex if op is not WHERE and any(isinstance(a, Complex) for a in args) else op.real
    assert emit is not None
    result = emit(*args)
    if isinstance(result, Value):  # a routine may give the right bits under another type
        result = cast(result, numbers.register_type(dtype))
    return result if op is WHERE else numbers.rounded(result, dtype)
