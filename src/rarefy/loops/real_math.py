"""NumPy's meaning of those real operations that are not one machine instruction."""

from __future__ import annotations

import math

from rarefy.loops.builder import Builder, invoke, routine
from rarefy.loops.types import F64, I32, I64, U64, Type
from rarefy.loops.values import (
    Invoke,
    Value,
    binary,
    bitcast,
    cast,
    const,
    greatest,
    intrinsic,
    least,
    select,
)


def is_nan(a: Value) -> Value:
    return a.ne(a)


def is_infinite(a: Value) -> Value:
    return absolute(a).eq(math.inf) if a.type.kind == "float" else a.ne(a)


def is_finite(a: Value) -> Value:
    return absolute(a) < math.inf if a.type.kind == "float" else a.eq(a)


def sign_bit(a: Value) -> Value:
    return bitcast(a, Type("int", a.type.bits)) < 0


def absolute(a: Value) -> Value:
    if a.type.kind == "float":
        return intrinsic("fabs", a)
    return select(a < 0, -a, a) if a.type.kind == "int" else a


def sign(a: Value) -> Value:
    return select(a > 0, 1, select(a < 0, -1, select(a.eq(0), 0, a)))


def rank(a: Value) -> Value:
    """An integer that sorts as the number does. The two zeros are equal, and nan is the largest."""
    if a.type.kind != "float":
        return cast(a, I64) ^ (-(2**63) if (a.type.kind, a.type.bits) == ("uint", 64) else 0)
    bits, largest = bitcast(a + 0.0, Type("int", a.type.bits)), 2 ** (a.type.bits - 1) - 1
    return cast(select(is_nan(a), largest, bits ^ (bits >> a.type.bits - 1 & largest)), I64)


def compare(name: str, a: Value, b: Value) -> Value:
    """NumPy compares int64 with uint64 exactly, though no type holds both."""
    if a.type.kind == "bool":
        return binary(name, cast(a, I32), cast(b, I32))
    if a.type.kind == b.type.kind:
        return binary(name, a, b)
    unsigned = binary(name, cast(a, U64), cast(b, U64))
    if a.type.kind == "int":
        return (a < 0) | unsigned if name != "eq" else (a >= 0) & unsigned
    return (b < 0) | unsigned if name == "ne" else (b >= 0) & unsigned


def minimum(a: Value, b: Value) -> Value:
    return _or_nan(select(a < b, a, b), a) if _is_float(a) else least(a, b)


def maximum(a: Value, b: Value) -> Value:
    return _or_nan(select(a > b, a, b), a) if _is_float(a) else greatest(a, b)


def _or_nan(result: Value, source: Value) -> Value:
    if result.type.lanes > 1:
        return select(is_nan(source), source, result)
    # For scalars, LLVM would merge a second choice with the first, into a branch.
    return result + select(is_nan(source), source, -0.0)


def _safe_divisor(b: Value) -> Value:
    # The CPU traps on x / 0, and on the least integer over -1.
    return select(b.eq(0) | b.eq(-1) if b.type.kind == "int" else b.eq(0), 1, b)


def truncated_remainder(a: Value, b: Value) -> Value:
    return intrinsic("fmod", a, b) if a.type.kind == "float" else a % _safe_divisor(b)


def _signs_differ(rest: Value, b: Value) -> Value:
    return rest.ne(0) & ((rest < 0) ^ (b < 0))


def remainder(a: Value, b: Value) -> Value:
    rest = truncated_remainder(a, b)
    moved = select(_signs_differ(rest, b), rest + b, rest)
    return select(rest.eq(0), intrinsic("copysign", 0, b), moved) if _is_float(a) else moved


def floor_divide(a: Value, b: Value) -> Value:
    rest = truncated_remainder(a, b)
    borrow = cast(_signs_differ(rest, b), a.type.scalar)
    if _is_float(a):
        quotient = (a - rest) / b - borrow
        whole = intrinsic("floor", quotient)
        whole = select(quotient - whole > 0.5, whole + 1, whole)
        return select(
            b.eq(0), a / b, select(quotient.eq(0), intrinsic("copysign", 0, a / b), whole)
        )
    quotient = a / _safe_divisor(b) - borrow
    return select(b.eq(0), 0, select(b.eq(-1), -a, quotient) if a.type.kind == "int" else quotient)


def _is_float(a: Value) -> bool:
    return a.type.kind == "float"


def power(a: Value, b: Value) -> Value:
    if _is_float(a):
        return intrinsic("pow", a, b)
    raised = cast(invoke(_integer_power(), a, b), a.type)
    # NumPy raises an error for a negative exponent. Nothing traps here: 1 / a**-b is truncated.
    return select((b < 0) & absolute(a).ne(1), 0, raised)


def reciprocal(a: Value) -> Value:
    return 1 / a if _is_float(a) else select(absolute(a).eq(1), a, 0)


@routine(U64, base=U64, exponent=U64)
def _integer_power(code: Builder, base: Value, exponent: Value) -> None:
    product = code.variable("product", const(U64, 1))
    square, left = code.variable("square", base), code.variable("left", exponent)
    with code.repeat(left.ne(0)):
        code.set(product, select((left & 1).ne(0), product * square, product))
        code.set(square, square * square)
        code.set(left, left >> 1)
    code.ret(product)


def _magnitude(a: Value) -> Value:
    return cast(absolute(a), Type("uint", a.type.bits))


def gcd(a: Value, b: Value) -> Value:
    return cast(invoke(_euclid(), _magnitude(a), _magnitude(b)), a.type)


def lcm(a: Value, b: Value) -> Value:
    return cast(_magnitude(a) / _safe_divisor(_magnitude(gcd(a, b))) * _magnitude(b), a.type)


@routine(U64, first=U64, second=U64)
def _euclid(code: Builder, first: Value, second: Value) -> None:
    a, b = code.variable("a", first), code.variable("b", second)
    with code.repeat(b.ne(0)):
        rest = code.let("rest", a % b)
        code.set(a, b)
        code.set(b, rest)
    code.ret(a)


def shift(name: str, a: Value, b: Value) -> Value:
    """A shift by the width or more, or by a negative count, shifts every bit out."""
    bits = a.type.bits
    beyond = a >> bits - 1 if name == "shr" and a.type.kind == "int" else const(a.type, 0)
    return select(cast(b, U64) < bits, binary(name, a, b & bits - 1), beyond)


def bit_count(a: Value) -> Value:
    return cast(intrinsic("popcount", _magnitude(a)), Type("uint", 8))


def whole(name: str, a: Value) -> Value:
    """floor, ceil, trunc or rint. They leave an integer as it is."""
    return intrinsic(name, a) if _is_float(a) else a


def heaviside(a: Value, at_zero: Value) -> Value:
    return select(is_nan(a), a, select(a.eq(0), at_zero, cast(a > 0, a.type.scalar)))


def log_add_exp(a: Value, b: Value, exp: str, scale: float) -> Value:
    tail = intrinsic("log1p", intrinsic(exp, -absolute(a - b)))
    return maximum(a, b) + select(a.eq(b), math.log(2), tail) * scale


def ldexp(a: Value, exponent: Value) -> Value:
    clamped = cast(least(greatest(cast(exponent, I64), -9999), 9999), I32)
    return cast(Invoke(F64, "ldexp", (cast(a, F64), clamped)), a.type)
