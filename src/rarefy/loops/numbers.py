"""Elements of any dtype as IR values: in registers, in memory, and from one dtype to another.

A bool is a bit in a register and a byte in memory. A half-precision number is a float32 in a
register, already rounded to what 16 bits can hold. A complex number is a pair.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.loops import values as v
from rarefy.loops.builder import Builder
from rarefy.loops.types import BOOL, F32, I32, I64, U8, U16, U32, Type
from rarefy.loops.values import TRUE, Value, bitcast, cast, const, select


class Complex(NamedTuple):
    re: Value
    im: Value


Number: TypeAlias = Value | Complex


def register_type(dtype: DType) -> Type:
    """The type of an element in a register, or of each part of a complex one."""
    bits = 8 * dtype.itemsize
    match dtypes.kind(dtype):
        case "b":
            return BOOL
        case "f":
            return Type("float", max(bits, 32))
        case "c":
            return Type("float", bits // 2)
    return Type("int" if dtype.kind == "i" else "uint", bits, wraps=True)


def memory_type(dtype: DType) -> Type:
    if dtypes.is_half(dtype):
        return U16
    return U8 if dtype.kind == "b" else register_type(dtype)


def parts(number: Number) -> tuple[Value, ...]:
    return tuple(number) if isinstance(number, Complex) else (number,)


def by_parts(function: Callable[..., Value], *numbers: Number) -> Number:
    results = [function(*each) for each in zip(*map(parts, numbers), strict=True)]
    return Complex(*results) if len(results) == 2 else results[0]


def constant(dtype: DType, value: Any) -> Number:
    type_ = register_type(dtype)
    if dtype.kind == "c":
        return Complex(const(type_, value.real), const(type_, value.imag))
    return const(type_, value)


def choose(condition: Value, chosen: Number, otherwise: Number) -> Number:
    return by_parts(lambda a, b: select(condition, a, b), chosen, otherwise)


def named(code: Builder, name: str, number: Number) -> Number:
    return by_parts(lambda part: code.let(name, part), number)


def assign(code: Builder, variable: Number, number: Number) -> None:
    if isinstance(number, Complex):  # each new part may read both old ones
        number = named(code, "part", number)
    for target, part in zip(parts(variable), parts(number), strict=True):
        assert isinstance(target, v.Var)
        code.set(target, part)


def _pairs(at: Value, mask: Value) -> tuple[Value, Value] | None:
    """The positions and the mask of both parts, for complex numbers that lie side by side."""
    if not isinstance(at, v.Ramp) or not v.is_const(at.step, 1):
        return None
    both = mask if mask.type.lanes == 1 else v.interleaved(mask, mask)
    return v.ramp(at.base * 2, 1, at.type.lanes * 2), both


def read(pointer: Value, dtype: DType, at: Value, mask: Value = TRUE) -> Number:
    if dtype.kind == "c" and (pairs := _pairs(at, mask)):
        loaded = v.load(pointer, *pairs)
        return Complex(v.every_other(loaded, 0), v.every_other(loaded, 1))
    if dtype.kind == "c":
        return Complex(v.load(pointer, at * 2, mask), v.load(pointer, at * 2 + 1, mask))
    loaded = v.load(pointer, at, mask)
    return from_half(loaded, dtype) if dtypes.is_half(dtype) else cast(loaded, register_type(dtype))


def write(
    code: Builder, pointer: Value, dtype: DType, at: Value, number: Number, mask: Value = TRUE
) -> None:
    if isinstance(number, Complex) and (pairs := _pairs(at, mask)):
        both = v.interleaved(*(v.splat(part, at.type.lanes) for part in number))
        code.store(pointer, pairs[0], both, pairs[1])
    elif isinstance(number, Complex):
        for offset, part in enumerate(parts(named(code, "part", number))):
            code.store(pointer, at * 2 + offset, part, mask)
    else:
        code.store(pointer, at, to_half(number, dtype) if dtypes.is_half(dtype) else number, mask)


def truth(number: Number) -> Value:
    if isinstance(number, Complex):
        return truth(number.re) | truth(number.im)
    return cast(number, BOOL)


def convert(number: Number, to: DType) -> Number:
    """NumPy's `astype`."""
    type_ = register_type(to)
    if to.kind == "b":
        return truth(number)
    real = parts(number)[0]
    if to.kind == "c":
        imaginary = number.im if isinstance(number, Complex) else const(type_, 0)
        return Complex(cast(real, type_), cast(imaginary, type_))
    if real.type.kind == "float" and type_.kind != "float":
        return _truncate(real, type_)
    return rounded(cast(real, type_), to)


def _truncate(real: Value, to: Type) -> Value:
    # NumPy leaves nan and numbers out of range to the CPU. These are x86-64's answers.
    carrier = I32 if to.size < 4 or (to.kind, to.size) == ("int", 4) else I64
    fits = v.intrinsic("fabs", real) < 2.0 ** (carrier.bits - 1)
    whole = select(fits, cast(select(fits, real, 0), carrier), -(1 << carrier.bits - 1))
    if (to.kind, to.size) == ("uint", 8):
        high = (real >= 2.0**63) & (real < 2.0**64)
        return select(high, cast(select(high, real, 0), to), cast(whole, to))
    return cast(whole, to)


def rounded(number: Number, dtype: DType) -> Number:
    """What is left of a computed value once it is stored as `dtype`."""
    if isinstance(number, Value) and dtypes.is_half(dtype):
        return from_half(to_half(number, dtype), dtype)
    return number


# Half precision is done on the bits, because not every CPU or C compiler has it.


def from_half(stored: Value, dtype: DType) -> Value:
    bits = cast(stored, U32)
    if dtype.name == "bfloat16":
        return bitcast(bits << 16, F32)
    shifted = (bits & 0x7FFF) << 13
    # Multiplying moves the exponent's bias from 15 to 127, for subnormal numbers too.
    finite = bitcast(bitcast(shifted, F32) * 2.0**112, U32)
    magnitude = select((bits & 0x7C00).eq(0x7C00), shifted | 0x7F800000, finite)
    return bitcast(magnitude | (bits & 0x8000) << 16, F32)


def to_half(real: Value, dtype: DType) -> Value:
    bits = bitcast(real, U32)
    if dtype.name == "bfloat16":
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return cast(select(real.ne(real), 0x7FC0, nearest_even), U16)
    magnitude = bits & 0x7FFFFFFF
    # Adding one half leaves a subnormal's rounded bits at the low end of the sum.
    subnormal = bitcast(bitcast(magnitude, F32) + 0.5, U32) - 0x3F000000
    normal = (magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13
    finite = v.least(select(magnitude < 113 << 23, subnormal, normal), 0x7C00)
    return cast(select(real.ne(real), 0x7E00, finite) | bits >> 16 & 0x8000, U16)


def next_half(dtype: DType, start: Value, toward: Value) -> Value:
    bits = cast(to_half(start, dtype), U32)
    moved = select((toward > start).eq(start > 0), bits + 1, bits - 1)
    moved = select(start.eq(0), select(toward < 0, const(U32, 0x8001), 1), moved)
    stays = select(start.eq(toward), start, start + toward)  # or is nan
    return select((start < toward) | (start > toward), from_half(cast(moved, U16), dtype), stays)
