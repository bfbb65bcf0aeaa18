"""Exponentials and logarithms as arithmetic with no branches, so that they work in vectors.

Each is within 3 units in the last place. Scalars take the same steps, so that one argument gives
one result wherever it is met.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rarefy.loops.types import Type
from rarefy.loops.values import Operand, Value, bitcast, const, intrinsic, select


class _Precision(NamedTuple):
    fraction: int  # bits
    bias: int
    ln2: tuple[float, float]  # the first part is short, so that its multiples are exact
    exp_range: tuple[float, float]  # outside this, exp is 0 or infinite
    exp_degree: int
    log_degree: int


_PRECISIONS = {
    32: _Precision(23, 127, (0.693145751953125, 1.4286068203094173e-06), (-105, 89), 7, 4),
    64: _Precision(52, 1023, (0.6931471803691238, 1.9082149292705877e-10), (-746, 710), 13, 10),
}
_SATURATED = 40  # exp(-40) vanishes beside 1


def _bits(x: Value) -> Value:
    return bitcast(x, Type("uint", x.type.bits))


def _real(bits: Value) -> Value:
    return bitcast(bits, Type("float", bits.type.bits))


def _muladd(a: Operand, b: Operand, c: Operand) -> Value:
    return intrinsic("fmuladd", a, b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Even and odd terms apart, which halves the chain of dependent operations."""
    square, halves = x * x, []
    for terms in (coefficients[0::2], coefficients[1::2]):
        total: Value = const(x.type, terms[-1])
        for term in reversed(terms[:-1]):
            total = _muladd(total, square, term)
        halves.append(total)
    return _muladd(halves[1], x, halves[0])


def _clamped(x: Value, low: float, high: float) -> Value:
    """A nan stays."""
    x = select(x < low, low, x)
    return select(x > high, high, x)


def _reduced(x: Value) -> tuple[Value, Value]:
    """`n`, in the low bits of a word, and `p`, such that exp(x) = 2**n * (1 + p)."""
    precision = _PRECISIONS[x.type.bits]
    rounder = 1.5 * 2**precision.fraction  # adding it leaves a whole number in the low bits
    shifted = _muladd(x, 1 / math.log(2), rounder)
    n, (high, low) = shifted - rounder, precision.ln2
    r = _muladd(n, -low, _muladd(n, -high, x))
    taylor = [1 / math.factorial(k) for k in range(2, precision.exp_degree + 1)]
    return _bits(shifted), _muladd(r * r, _polynomial(r, taylor), r)


def _exp(x: Value) -> Value:
    precision = _PRECISIONS[x.type.bits]
    n, p = _reduced(_clamped(x, *precision.exp_range))
    # Two factors, because 2**n itself may be out of range.
    both = (n + 2 * precision.bias) & 0xFFFF
    first, second = (_real(e << precision.fraction) for e in (both >> 1, both - (both >> 1)))
    return _muladd(p, first, first) * second


def _expm1(x: Value) -> Value:
    precision = _PRECISIONS[x.type.bits]
    n, p = _reduced(_clamped(x, -_SATURATED, precision.exp_range[1]))
    half = _real((n + (precision.bias - 1)) << precision.fraction)
    tiny = intrinsic("fabs", x) < 2.0 ** -(precision.fraction + 2)
    return select(tiny, x, _muladd(half, p, half - 0.5) * 2)


def _tanh(x: Value) -> Value:
    grown = _expm1(_clamped(intrinsic("fabs", x) * 2, 0, _SATURATED))
    return intrinsic("copysign", grown / (grown + 2), x)


def _log(x: Value, correction: Operand = 0) -> Value:
    fraction, bias, (high, low), *_, degree = _PRECISIONS[x.type.bits]
    subnormal = x < 2.0 ** (1 - bias)
    # x = 2**e * (1 + f), where 1 + f lies between the square roots of 1/2 and of 2.
    root = int((bias - 2 + math.sqrt(2)) * 2**fraction)
    word = _bits(select(subnormal, x * 2.0**fraction, x)) + ((bias << fraction) - root)
    f = _real((word & ((1 << fraction) - 1)) + root) - 1
    e = _real((word >> fraction) | ((bias + fraction) << fraction)) - (2.0**fraction + bias)
    e = select(subnormal, e - fraction, e)
    # log(1 + f) = 2 * atanh(s), arranged so that its largest term is the exact f.
    s, half_square = f / (f + 2), f * f * 0.5
    series = _polynomial(s * s, [2 / (2 * k + 3) for k in range(degree)])
    small = _muladd(s, _muladd(s * s, series, half_square), _muladd(e, low, correction))
    result = _muladd(e, high, f - (half_square - small))
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), result, special)


def _log1p(x: Value) -> Value:
    rounded = x + 1
    return select(rounded.eq(1), x, _log(rounded, (x - (rounded - 1)) / rounded))


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    **{"exp": _exp, "expm1": _expm1, "tanh": _tanh},
    **{"log": _log, "log1p": _log1p},
}
