"""Exponentials, logarithms and powers as arithmetic with no branches, so that vectors can do it.

Each is within 3 units in the last place. Scalars take the same steps, so that one argument gives
one result wherever it is met.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from rarefy.loops.types import F64, Type
from rarefy.loops.values import Operand, Value, bitcast, cast, const, intrinsic, select


class _Precision(NamedTuple):
    fraction: int  # bits
    bias: int
    ln2: tuple[float, float]  # the first part is short, so that its multiples are exact
    exp_range: tuple[float, float]  # outside this, exp is 0 or infinite
    exp_degree: int


_PRECISIONS = {
    32: _Precision(23, 127, (0.693145751953125, 1.4286068203094173e-06), (-105, 89), 7),
    64: _Precision(52, 1023, (0.6931471803691238, 1.9082149292705877e-10), (-746, 710), 13),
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


def _doublings(x: Value) -> tuple[Value, Value]:
    """The whole number nearest to x / ln 2, in the low bits of a word and as a real."""
    rounder = 1.5 * 2 ** _PRECISIONS[x.type.bits].fraction
    shifted = _muladd(x, 1 / math.log(2), rounder)
    return _bits(shifted), shifted - rounder


def _past_linear(r: Value) -> Value:
    """(exp(r) - 1 - r) / r**2, for a small `r`."""
    degree = _PRECISIONS[r.type.bits].exp_degree
    return _polynomial(r, [1 / math.factorial(k) for k in range(2, degree + 1)])


def _reduced(x: Value) -> tuple[Value, Value]:
    """`n`, in the low bits of a word, and `p`, such that exp(x) = 2**n * (1 + p)."""
    (word, n), (high, low) = _doublings(x), _PRECISIONS[x.type.bits].ln2
    r = _muladd(n, -low, _muladd(n, -high, x))
    return word, _muladd(r * r, _past_linear(r), r)


def _factors(n: Value) -> tuple[Value, Value]:
    """Two whose product is 2**n, which itself may be out of range."""
    fraction, bias, *_ = _PRECISIONS[n.type.bits]
    both = (n + 2 * bias) & 0xFFFF
    return _real(both >> 1 << fraction), _real(both - (both >> 1) << fraction)


def _exp(x: Value) -> Value:
    n, p = _reduced(_clamped(x, *_PRECISIONS[x.type.bits].exp_range))
    first, second = _factors(n)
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


def _split(x: Value) -> tuple[Value, Value]:
    """`e` and `f` of x = 2**e * (1 + f), where 1 + f lies between the roots of 1/2 and of 2."""
    fraction, bias, *_ = _PRECISIONS[x.type.bits]
    subnormal = x < 2.0 ** (1 - bias)
    root = int((bias - 2 + math.sqrt(2)) * 2**fraction)
    word = _bits(select(subnormal, x * 2.0**fraction, x)) + ((bias << fraction) - root)
    f = _real((word & ((1 << fraction) - 1)) + root) - 1
    e = _real((word >> fraction) | ((bias + fraction) << fraction)) - (2.0**fraction + bias)
    return select(subnormal, e - fraction, e), f


def _log(x: Value, correction: Operand = 0) -> Value:
    _, _, (high, low), *_, degree = _PRECISIONS[x.type.bits]
    e, f = _split(x)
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


def _sum(large: Value, small: Value) -> tuple[Value, Value]:
    """The rounded sum, and what it lost."""
    total = large + small
    return total, large - total + small


def _product(a: Value, b: Operand) -> tuple[Value, Value]:
    """The rounded product, and what it lost."""
    product = a * b
    return product, intrinsic("fma", a, b, -product)


def _long_log(x: Value) -> tuple[Value, Value]:
    """To 66 bits, as the sum of two doubles: an exponent multiplies its error."""
    (e, f), (high, low) = _split(x), _PRECISIONS[64].ln2
    # log(1 + f) = 2 * atanh(s) = t + t**3 / 12 + ..., with t = 2 * s = f / (1 + f / 2).
    divisor, divisor_lost = _sum(const(f.type, 1), f * 0.5)
    t = f * (inverse := 1 / divisor)
    t_lost = _muladd(-t, divisor_lost, intrinsic("fma", -t, divisor, f)) * inverse
    square, square_lost = _product(t, t)
    cube, cube_lost = _product(square, t)
    third, third_lost = _product(cube, 1 / 12)
    series = _polynomial(square, [1 / (4**k * (2 * k + 1)) for k in range(2, 13)])
    rest = _muladd(square, series, float(Fraction(1, 12) - Fraction(1 / 12)))
    rest = _muladd(cube, rest, _muladd(_muladd(square_lost, t, cube_lost), 1 / 12, third_lost))
    rest = _muladd(t_lost, _muladd(square, _muladd(square, 1 / 16, 0.25), 1), rest)
    near, near_lost = _sum(t, third)
    total, total_lost = _sum(e * high, near)
    return _sum(total, _muladd(e, low, rest + near_lost + total_lost))


def _positive_power(x: Value, y: Value) -> Value:
    """So nearly exact before its last rounding that a result which a double can hold is exact."""
    (least, most), (high, low) = _PRECISIONS[64].exp_range, _PRECISIONS[64].ln2
    log, log_lost = _long_log(x)
    log = select((x > 0) & (x < math.inf), log, select(x.eq(0), -math.inf, x))
    z, z_lost = _product(log, y)
    z_lost = select(intrinsic("fabs", z) < -least, _muladd(log_lost, y, z_lost), 0)
    word, n = _doublings(z := _clamped(z, least, most))
    r, r_lost = _sum(_muladd(n, -high, z), _muladd(n, -low, z_lost))
    head, head_lost = _sum(const(r.type, 1), r)
    first, second = _factors(word)
    tail = _muladd(r * r, _past_linear(r), _muladd(r_lost, head, head_lost))
    return (head + tail) * first * second


def _pow(x: Value, y: Value) -> Value:
    size = intrinsic("fabs", x)
    if x.type.bits == 32:
        result = cast(_exp(_log(cast(size, F64)) * cast(y, F64)), x.type)
    else:
        result = _positive_power(size, y)
    whole = intrinsic("trunc", y).eq(y)
    odd = whole & intrinsic("trunc", y * 0.5).ne(y * 0.5)
    result = select(size.eq(1) & whole, 1, result)  # whose logarithm times an infinity is nan
    result = select(odd, intrinsic("copysign", result, x), result)
    result = select((x < 0) & (x > -math.inf) & ~whole, math.nan, result)
    return select(y.eq(0) | x.eq(1), 1, result)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{"exp": _exp, "expm1": _expm1, "tanh": _tanh},
    **{"log": _log, "log1p": _log1p},
    "pow": _pow,
}
