"""The operator table. Each row says how to type, fold, skip and emit one operator."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.loops import complex_math as cm
from rarefy.loops import elementary
from rarefy.loops import real_math as rm
from rarefy.loops.numbers import (
    Complex,
    Number,
    by_parts,
    choose,
    from_half,
    memory_type,
    next_half,
    to_half,
    truth,
)
from rarefy.loops.values import Value, binary, bitcast, const, intrinsic, select

Emit = Callable[..., Number]
Element = Callable[[DType], Any]  # a value for each dtype, or None where it has none


def _nothing(dtype: DType) -> None:
    return None


EVERY_OPERATOR: list[Operator] = []  # a stored plan names each by its place here


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    name: str
    real: Emit  # for bools, integers and floats, which have been cast as `typed_like` asks
    complex: Emit | None = None
    fold: Callable[..., Any] | None = None  # on NumPy scalars; by default the ufunc of this name
    typed_like: str = ""  # the ufunc whose arity and promotion it has; by default its own
    symbol: str = ""
    python: Callable[..., Any] | None = None  # what the symbol does to two Python numbers
    identity: Element = _nothing  # only an associative and commutative operator has one
    annihilator: Element = _nothing  # a gap with this value decides the result
    left_only: bool = False  # ... but only as the first argument
    idempotent: bool = False
    repeated: str = ""  # the operator that applies this one n times
    distributes_over: str = ""
    on_bools: str = ""  # the operator that this one is for bools
    heavy: bool = False  # a library call, a loop or a polynomial
    public: bool = True
    half: Emit | None = None  # takes the dtype first; for where rounding `real` would be wrong
    signature: tuple[DType, ...] = ()  # of the arguments and the result, where no ufunc has it

    def __post_init__(self) -> None:
        EVERY_OPERATOR.append(self)

    @property
    def ufunc(self) -> np.ufunc:
        ufunc: np.ufunc = getattr(np, self.typed_like or self.name)
        return ufunc

    def has_vectors(self, of: DType) -> bool:
        """False where each lane would be a library call or a loop of its own."""
        if of.kind == "c":
            return not self.heavy and self.name not in ("absolute", "sign", "sqrt", "rsqrt")
        if self.real is rm.power:
            return of.kind not in "biu"
        return not self.heavy or self.name in (*elementary.FUNCTIONS, "sigmoid")

    def __repr__(self) -> str:
        return self.name


def _always(value: Any) -> Element:
    return lambda dtype: value


def _whole(element: Element) -> Element:
    """For bools and integers only: among floats, nan would have the last word."""
    return lambda dtype: element(dtype) if dtype.kind in "biu" else None


def _each(function: Callable[..., Value]) -> Emit:
    return partial(by_parts, function)


def _same(a: Number) -> Number:
    return a


def _library(name: str, c_name: str = "", has_complex: bool = False) -> Operator:
    function = c_name or name
    for_complex = partial(cm.library, f"c{function}") if has_complex else None
    return Operator(name, partial(intrinsic, function), for_complex, heavy=True)


def _bit_casts(bits: int) -> list[Operator]:
    real, whole = np.dtype(f"float{bits}"), np.dtype(f"int{bits}")

    def row(name: str, source: DType, target: DType) -> Operator:
        def emit(a: Value) -> Value:
            stored = bitcast(
                to_half(a, real) if source == real and bits == 16 else a, memory_type(target)
            )
            return from_half(stored, real) if target == real and bits == 16 else stored

        def fold(a: Any) -> Any:
            return np.asarray(a, source).view(target)[()]

        return Operator(f"{real}_{name}", emit, fold=fold, public=False, signature=(source, target))

    return [row("to_bits", real, whole), row("from_bits", whole, real)]


def _from_parts(bits: int) -> Operator:
    part, pair = np.dtype(f"float{bits}"), np.dtype(f"complex{2 * bits}")
    fold = np.vectorize(complex, [pair])
    return Operator(
        f"{pair}_from_parts", Complex, fold=fold, public=False, signature=(part, part, pair)
    )


def _comparison(name: str, symbol: str, machine: str, swapped: bool = False) -> Operator:
    def emit(compare: Callable[..., Value], a: Number, b: Number) -> Value:
        return compare(machine, b, a) if swapped else compare(machine, a, b)

    return Operator(name, partial(emit, rm.compare), partial(emit, cm.compare), symbol=symbol)


def _logical(name: str, machine: str, **facts: Any) -> Operator:
    def emit(a: Number, b: Number) -> Value:
        return binary(machine, truth(a), truth(b))

    return Operator(name, emit, emit, **facts)


def _complex_extreme(keeps_nan: bool, greatest: bool) -> Emit:
    def emit(a: Complex, b: Complex) -> Number:
        wins = cm.compare("le", b, a) if greatest else cm.compare("le", a, b)
        return choose(wins | cm.is_nan(a if keeps_nan else b), a, b)

    return emit


def _inverse(a: Complex) -> Number:
    return cm.divide(cm.like(a, 1), a)


def _complex_sigmoid(a: Complex) -> Number:
    power = cm.library("cexp", Complex(-a.re, -a.im))
    return _inverse(Complex(power.re + 1, power.im))


def _widely(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """In double precision, as one operator is rounded only once."""
    return lambda a: function(np.complex128(a) if np.iscomplexobj(a) else np.float64(a))


_ZERO, _ONE = _always(0), _always(1)
_ONES = _whole(lambda dtype: dtypes.convert(-1, dtype))
_HALF_TURN = math.pi / 180

# fmt: off
_ROWS = [
    Operator("add", operator.add, _each(operator.add), symbol="+", python=operator.add,
             identity=_ZERO, repeated="multiply", on_bools="logical_or"),
    Operator("subtract", operator.sub, _each(operator.sub), symbol="-", python=operator.sub),
    Operator("multiply", operator.mul, cm.multiply, symbol="*", python=operator.mul,
             identity=_ONE, annihilator=_ZERO, repeated="power", distributes_over="add",
             on_bools="logical_and"),
    Operator("divide", operator.truediv, cm.divide, symbol="/", python=operator.truediv,
             annihilator=_ZERO, left_only=True),
    Operator("floor_divide", rm.floor_divide, symbol="//", python=operator.floordiv,
             annihilator=_ZERO, left_only=True, heavy=True),
    Operator("remainder", rm.remainder, symbol="%", python=operator.mod,
             annihilator=_whole(_ZERO), heavy=True),
    Operator("fmod", rm.truncated_remainder, annihilator=_whole(_ZERO), heavy=True),
    Operator("power", rm.power, cm.power, symbol="**", python=operator.pow, heavy=True),
    Operator("float_power", rm.power, cm.power, heavy=True),
    Operator("negative", operator.neg, _each(operator.neg), symbol="-", python=operator.neg),
    Operator("positive", _same, _same, symbol="+", python=operator.pos),
    Operator("square", lambda a: a * a, lambda a: cm.multiply(a, a)),
    Operator("reciprocal", rm.reciprocal, _inverse),
    Operator("absolute", rm.absolute, cm.absolute),
    Operator("fabs", rm.absolute),
    Operator("sign", rm.sign, cm.sign),
    Operator("sqrt", partial(intrinsic, "sqrt"), partial(cm.library, "csqrt")),
    Operator("conjugate", _same, lambda a: Complex(a.re, -a.im)),
    Operator("real", _same, lambda a: a.re, np.real, typed_like="absolute"),
    Operator("imag", lambda a: const(a.type, 0), lambda a: a.im, np.imag, typed_like="absolute"),
    Operator("minimum", rm.minimum, _complex_extreme(True, False), identity=dtypes.highest,
             annihilator=_whole(dtypes.lowest), idempotent=True, on_bools="logical_and"),
    Operator("maximum", rm.maximum, _complex_extreme(True, True), identity=dtypes.lowest,
             annihilator=_whole(dtypes.highest), idempotent=True, on_bools="logical_or"),
    Operator("fmin", lambda a, b: select((a < b) | rm.is_nan(b), a, b),
             _complex_extreme(False, False), on_bools="logical_and"),
    Operator("fmax", lambda a, b: select((a > b) | rm.is_nan(b), a, b),
             _complex_extreme(False, True), on_bools="logical_or"),
    _comparison("equal", "==", "eq"),
    _comparison("not_equal", "!=", "ne"),
    _comparison("less", "<", "lt"),
    _comparison("less_equal", "<=", "le"),
    _comparison("greater", ">", "lt", swapped=True),
    _comparison("greater_equal", ">=", "le", swapped=True),
    _logical("logical_and", "and", identity=_ONE, annihilator=_ZERO, idempotent=True,
             distributes_over="logical_or"),
    _logical("logical_or", "or", identity=_ZERO, idempotent=True,
             annihilator=lambda dtype: True if dtype.kind == "b" else None),
    _logical("logical_xor", "xor", identity=_ZERO),
    Operator("logical_not", lambda a: ~truth(a), lambda a: ~truth(a)),
    Operator("bitwise_and", operator.and_, symbol="&", python=operator.and_, identity=_ONES,
             annihilator=_ZERO, idempotent=True, on_bools="logical_and"),
    Operator("bitwise_or", operator.or_, symbol="|", python=operator.or_, identity=_ZERO,
             annihilator=_ONES, idempotent=True, on_bools="logical_or"),
    Operator("bitwise_xor", operator.xor, symbol="^", python=operator.xor, identity=_ZERO,
             on_bools="logical_xor"),
    Operator("invert", operator.invert, symbol="~", python=operator.invert),
    Operator("left_shift", partial(rm.shift, "shl"), symbol="<<", python=operator.lshift,
             annihilator=_ZERO, left_only=True),
    Operator("right_shift", partial(rm.shift, "shr"), symbol=">>", python=operator.rshift,
             annihilator=_ZERO, left_only=True),
    Operator("bitwise_count", rm.bit_count),
    Operator("gcd", rm.gcd, heavy=True),
    Operator("lcm", rm.lcm, annihilator=_ZERO, heavy=True),
    Operator("isnan", rm.is_nan, cm.is_nan),
    Operator("isinf", rm.is_infinite, lambda a: rm.is_infinite(a.re) | rm.is_infinite(a.im)),
    Operator("isfinite", rm.is_finite, lambda a: rm.is_finite(a.re) & rm.is_finite(a.im)),
    Operator("signbit", rm.sign_bit),
    Operator("copysign", partial(intrinsic, "copysign")),
    Operator("heaviside", rm.heaviside),
    Operator("ldexp", rm.ldexp, heavy=True),
    *(Operator(name, partial(rm.whole, name)) for name in ("floor", "ceil", "trunc")),
    Operator("rint", partial(rm.whole, "rint"), _each(partial(rm.whole, "rint"))),
    Operator("deg2rad", lambda a: a * _HALF_TURN),
    Operator("rad2deg", lambda a: a * (1 / _HALF_TURN)),
    *(_library(name, has_complex=True) for name in ("exp", "log")),
    *(_library(name + h, has_complex=True) for name in ("sin", "cos", "tan") for h in ("", "h")),
    *(_library(f"arc{name}{h}", f"a{name}{h}", has_complex=True)
      for name in ("sin", "cos", "tan") for h in ("", "h")),
    *(_library(name) for name in ("cbrt", "hypot")),
    replace(_library("nextafter"), half=next_half),
    _library("arctan2", "atan2"),
    replace(_library("exp2"), complex=lambda a: cm.library("cexp", cm.scaled(a, math.log(2)))),
    replace(_library("expm1"), complex=cm.expm1),
    replace(_library("log2"), complex=lambda a: cm.scaled(cm.library("clog", a), 1 / math.log(2))),
    replace(_library("log10"),
            complex=lambda a: cm.scaled(cm.library("clog", a), 1 / math.log(10))),
    replace(_library("log1p"), complex=lambda a: cm.library("clog", Complex(a.re + 1, a.im))),
    Operator("logaddexp", partial(rm.log_add_exp, exp="exp", scale=1.0), heavy=True),
    Operator("logaddexp2", partial(rm.log_add_exp, exp="exp2", scale=1 / math.log(2)), heavy=True),
    # PyTorch has these, and NumPy does not.
    replace(_library("erf"), fold=np.vectorize(math.erf, [float]), typed_like="cbrt"),
    Operator("sigmoid", lambda a: 1 / (intrinsic("exp", -a) + 1), _complex_sigmoid,
             _widely(lambda a: 1 / (np.exp(-a) + 1)), typed_like="exp", heavy=True),
    Operator("rsqrt", lambda a: 1 / intrinsic("sqrt", a),
             lambda a: _inverse(cm.library("csqrt", a)), _widely(lambda a: 1 / np.sqrt(a)),
             typed_like="sqrt"),
    Operator("relu", lambda a: select(a < 0, 0, a),
             lambda a: _complex_extreme(True, True)(a, cm.like(a, 0)),
             lambda a: np.maximum(a, 0), typed_like="positive"),
    # What front ends need and NumPy lacks.
    *(row for bits in (16, 32, 64) for row in _bit_casts(bits)),
    *(_from_parts(bits) for bits in (32, 64)),
]
# fmt: on
OPERATORS = {row.name: row for row in _ROWS}
ALIASES = {
    **{"abs": "absolute", "conj": "conjugate", "mod": "remainder", "pow": "power"},
    **{"true_divide": "divide", "radians": "deg2rad", "degrees": "rad2deg"},
    **{"bitwise_not": "invert", "bitwise_invert": "invert", "atan2": "arctan2"},
    **{f"bitwise_{side}_shift": f"{side}_shift" for side in ("left", "right")},
    **{f"a{name}{h}": f"arc{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")},
}

ADD, MULTIPLY = OPERATORS["add"], OPERATORS["multiply"]
AND, OR = OPERATORS["logical_and"], OPERATORS["logical_or"]

# Typed by their own rules, and not by a ufunc.
WHERE = Operator("where", choose, choose, lambda c, a, b: a if c else b)
CAST = Operator("cast", _same, _same, _same)
EVERYWHERE = Operator("everywhere", _same, _same, _same)  # its argument, with gaps made entries

# An infinite gap decides a sum unless the other side is nan or the opposite infinity.
# These stand in for `add` once that has been ruled out, so that min-plus skips gaps.
ABSORBING_ADD = {
    infinity: replace(ADD, fold=np.add, annihilator=_always(infinity), distributes_over=over)
    for infinity, over in ((math.inf, "minimum"), (-math.inf, "maximum"))
}
