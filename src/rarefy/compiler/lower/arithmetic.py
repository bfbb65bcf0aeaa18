"""Emits arithmetic on numbers of one type: an operator of the table, or a compensated sum."""

from __future__ import annotations

import math
import operator

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.operators import CAST, WHERE, Operator
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Complex, Number, by_parts
from rarefy.loops.values import (
    Value,
    cast,
    intrinsic,
    select,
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


def compensated(code: Builder, term: Number, total: Number, lost: Number) -> tuple[Number, Number]:
    """One step of Kahan's summation: the new total, and how much too large it is."""
    term = numbers.named(code, "term", by_parts(operator.sub, term, lost))
    new = numbers.named(code, "total", by_parts(operator.add, total, term))
    error = numbers.named(code, "lost", by_parts(lambda n, t, x: n - t - x, new, total, term))
    # Once the total is infinite the error is nan, which must not spread to it.
    finite = by_parts(lambda e: select(intrinsic("fabs", e) < math.inf, e, 0), error)
    return new, numbers.named(code, "lost", finite)
