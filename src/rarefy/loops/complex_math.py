"""NumPy's meaning of operations on complex numbers."""

from __future__ import annotations

import math

from rarefy.loops import real_math
from rarefy.loops.numbers import Complex, Number, choose
from rarefy.loops.types import F64
from rarefy.loops.values import Op, Value, binary, cast, const, intrinsic, select


def multiply(a: Complex, b: Complex) -> Complex:
    return Complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)


def divide(a: Complex, b: Complex) -> Number:
    # Smith's method: scaling by the larger part keeps the squares from overflowing.
    wide = real_math.absolute(b.re) >= real_math.absolute(b.im)
    large, small = select(wide, b.re, b.im), select(wide, b.im, b.re)
    first, second = select(wide, a.re, a.im), select(wide, a.im, a.re)
    ratio = small / large
    scale = 1 / (large + small * ratio)
    imaginary = select(wide, second - first * ratio, first * ratio - second)
    quotient = Complex((first + second * ratio) * scale, imaginary * scale)
    return choose(b.re.eq(0) & b.im.eq(0), Complex(a.re / 0, a.im / 0), quotient)


def like(model: Complex, value: float) -> Complex:
    return Complex(const(model.re.type, value), const(model.re.type, 0))


def library(name: str, *args: Complex) -> Complex:
    """A function of C's complex.h, such as cexp, worked in double precision."""
    wide = tuple(cast(part, F64) for arg in args for part in arg)
    re, im = (cast(Op(F64, f"{side}.{name}", wide), args[0].re.type) for side in ("real", "imag"))
    return Complex(re, im)


def scaled(a: Complex, factor: float) -> Complex:
    return Complex(a.re * factor, a.im * factor)


def power(a: Complex, b: Complex) -> Number:
    at_zero = choose(b.re > 0, like(a, 0), Complex(*[const(a.re.type, math.nan)] * 2))
    raised = choose(a.re.eq(0) & a.im.eq(0), at_zero, library("cpow", a, b))
    return choose(b.re.eq(0) & b.im.eq(0), like(a, 1), raised)


def expm1(a: Complex) -> Complex:
    half = intrinsic("sin", a.im / 2)
    real = intrinsic("expm1", a.re) * intrinsic("cos", a.im) - half * half * 2
    return Complex(real, intrinsic("exp", a.re) * intrinsic("sin", a.im))


def absolute(a: Complex) -> Value:
    return intrinsic("hypot", a.re, a.im)


def sign(a: Complex) -> Number:
    length = absolute(a)
    far, high = map(real_math.is_infinite, a)
    # As in NumPy, one infinite part decides the direction, and two leave none.
    re, im = (select(own, real_math.sign(part), 0) for own, part in ((far, a.re), (high, a.im)))
    unit = choose(far ^ high, Complex(re, im), Complex(a.re / length, a.im / length))
    return choose(length.eq(0), like(a, 0), unit)


def is_nan(a: Complex) -> Value:
    return real_math.is_nan(a.re) | real_math.is_nan(a.im)


def compare(name: str, a: Complex, b: Complex) -> Value:
    """Real parts first, then imaginary ones."""
    if name == "ne":
        return a.re.ne(b.re) | a.im.ne(b.im)
    tie = a.re.eq(b.re) & binary(name, a.im, b.im)
    return tie if name == "eq" else tie | (a.re < b.re) & a.im.eq(a.im) & b.im.eq(b.im)
