"""The scalar operations of `arith`, `math` and `complex`, as trees over rarefy's operators.

Kernels compile these trees and the driver evaluates them, so both have one meaning. MLIR's
integers have no sign: each operation says how it reads them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias

import numpy as np

from rarefy.base.dtypes import convert
from rarefy.compiler.algebra.syntax import Literal, Node, apply
from rarefy.mlir.types import I1, Family, Scalar

Build: TypeAlias = Callable[..., Node]  # of the operands' type, the result's, and the operands


class Zeros(Enum):
    """Which absent operands make the result absent, whatever the others are."""

    ALL = "only all together"
    ANY = "any one"
    FIRST = "the first"


@dataclass(frozen=True, slots=True)
class Formula:
    family: Family | None  # of the last operand
    arity: int
    build: Build
    zeros: Zeros = Zeros.ALL


def literal(value: Any, element: Scalar) -> Literal:
    return Literal(convert(value, element.dtype))


def _cast(node: Node, source: Scalar, target: Scalar) -> Node:
    if source.dtype == target.dtype:
        return node
    if target == I1 and source.family == "integer":
        node = apply("bitwise_and", node, literal(1, source))
    return apply(target.dtype.name, node)


def as_signed(node: Node, source: Scalar) -> tuple[Node, Scalar]:
    signed = Scalar.named(f"i{max(source.bits, 8)}")
    node = _cast(node, source, signed)
    return apply("negative", node) if source == I1 else node, signed


def as_unsigned(node: Node, source: Scalar) -> tuple[Node, Scalar]:
    unsigned = Scalar.named(f"ui{max(source.bits, 8)}")
    return _cast(node, source, unsigned), unsigned


def _as_is(node: Node, source: Scalar) -> tuple[Node, Scalar]:
    return node, source


View: TypeAlias = Callable[[Node, Scalar], tuple[Node, Scalar]]


def _plain(function: str | Callable[..., Node]) -> Build:
    return lambda _, __, *a: apply(function, *a) if isinstance(function, str) else function(*a)


def _viewed(view: View, function: str | Callable[..., Node]) -> Build:
    def build(source: Scalar, target: Scalar, *args: Node) -> Node:
        nodes, (used, *_) = zip(*(view(arg, source) for arg in args), strict=True)
        return _cast(_plain(function)(used, used, *nodes), used, target)

    return build


def _ring(function: str, on_bits: str) -> Build:
    return lambda source, _, *args: apply(on_bits if source == I1 else function, *args)


def _converted(view: View) -> Build:
    return lambda source, target, x: _cast(*view(x, source), target)


def _float_to(view: View) -> Build:
    def build(source: Scalar, target: Scalar, x: Node) -> Node:
        _, used = view(x, target)
        return _cast(_cast(x, source, used), used, target)

    return build


def _bitcast(source: Scalar, target: Scalar, x: Node) -> Node:
    bits = Scalar.named(f"i{source.bits}")
    x = _to_bits(x, source) if source.family == "float" else _cast(x, source, bits)
    return _from_bits(x, target) if target.family == "float" else _cast(x, bits, target)


# A bfloat16 is the upper half of a float32.


def _to_bits(x: Node, source: Scalar) -> Node:
    if source.name != "bf16":
        return apply(f"{source.dtype.name}_to_bits", x)
    whole = apply("float32_to_bits", apply("float32", x))
    return apply("int16", apply("right_shift", whole, Literal(16)))


def _from_bits(x: Node, target: Scalar) -> Node:
    if target.name != "bf16":
        return apply(f"{target.dtype.name}_from_bits", x)
    whole = apply("left_shift", apply("int32", x), Literal(16))
    return apply("bfloat16", apply("float32_from_bits", whole))


def _truncating_divide(a: Node, b: Node) -> Node:
    return apply("floor_divide", apply("subtract", a, apply("fmod", a, b)), b)


def _ceiling_divide(a: Node, b: Node) -> Node:
    inexact = apply("not_equal", apply("remainder", a, b), Literal(0))
    return apply("add", apply("floor_divide", a, b), inexact)


def _round_away(source: Scalar, _: Scalar, x: Node) -> Node:
    # Adding a whole half would round the largest number below a half up to one.
    half = Literal(np.nextafter(convert(0.5, source.dtype), convert(0, source.dtype)))
    return apply("trunc", apply("add", x, apply("copysign", half, x)))


def _reciprocal_root(source: Scalar, _: Scalar, x: Node) -> Node:
    return apply("divide", literal(1, source), apply("sqrt", x))


def _integer_power(a: Node, b: Node) -> Node:
    # Under a negative exponent only the bases 1 and -1 give anything but zero.
    odd = apply("power", a, apply("bitwise_and", b, Literal(1)))
    small = apply("where", apply("equal", apply("absolute", a), Literal(1)), odd, Literal(0))
    whole = apply("power", a, apply("maximum", b, Literal(0)))
    return apply("where", apply("less", b, Literal(0)), small, whole)


def _power_by_integer(source: Scalar, target: Scalar, x: Node, n: Node) -> Node:
    if isinstance(n, Literal) and n.value == 2:
        return apply("square", x)
    # A float holds a large exponent only roughly, so the sign is taken from the integer.
    n, source = as_signed(n, source)
    size = apply("power", apply("float64", apply("absolute", x)), apply("float64", n))
    odd = apply("not_equal", apply("bitwise_and", n, literal(1, source)), literal(0, source))
    signed = apply("where", odd, apply("copysign", size, apply("float64", x)), size)
    return apply(target.dtype.name, signed)


def _angle(x: Node) -> Node:
    return apply("arctan2", apply("imag", x), apply("real", x))


def _rows(dialect: str, family: Family, arity: int, spelled: str) -> dict[str, Formula]:
    """Rows from words such as `sin`, or `asin=arcsin` where NumPy's name is another."""
    pairs = (word.partition("=") for word in spelled.split())
    return {f"{dialect}.{a}": Formula(family, arity, _plain(b or a)) for a, _, b in pairs}


def _integer(build: Build, zeros: Zeros = Zeros.ALL) -> Formula:
    return Formula("integer", 2, build, zeros)


# The result has the operands' type.
UNIFORM: dict[str, Formula] = {
    **_rows("arith", "float", 1, "negf=negative"),
    **_rows("arith", "float", 2, "addf=add subf=subtract remf=fmod maxnumf=fmax minnumf=fmin"),
    **_rows("arith", "float", 2, "maximumf=maximum minimumf=minimum maxf=maximum minf=minimum"),
    **_rows("arith", "integer", 2, "ori=bitwise_or xori=bitwise_xor"),
    **_rows("math", "float", 1, "absf=absolute abs=absolute ceil floor trunc roundeven=rint erf"),
    **_rows("math", "float", 1, "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan"),
    **_rows("math", "float", 1, "sinh cosh tanh asin=arcsin acos=arccos atan=arctan"),
    **_rows("math", "float", 1, "asinh=arcsinh acosh=arccosh atanh=arctanh"),
    **_rows("math", "float", 2, "atan2=arctan2 powf=power copysign"),
    **_rows("complex", "complex", 1, "neg=negative conj=conjugate sign sqrt exp expm1 log log1p"),
    **_rows("complex", "complex", 1, "sin cos tan tanh"),
    **_rows("complex", "complex", 2, "add sub=subtract pow=power"),
    "arith.mulf": Formula("float", 2, _plain("multiply"), Zeros.ANY),
    "arith.divf": Formula("float", 2, _plain("divide"), Zeros.FIRST),
    "arith.addi": _integer(_ring("add", "logical_xor")),
    "arith.subi": _integer(_ring("subtract", "logical_xor")),
    "arith.muli": _integer(_ring("multiply", "logical_and"), Zeros.ANY),
    "arith.andi": _integer(_plain("bitwise_and"), Zeros.ANY),
    "arith.divsi": _integer(_viewed(as_signed, _truncating_divide), Zeros.FIRST),
    "arith.divui": _integer(_viewed(as_unsigned, "floor_divide"), Zeros.FIRST),
    "arith.floordivsi": _integer(_viewed(as_signed, "floor_divide"), Zeros.FIRST),
    "arith.ceildivsi": _integer(_viewed(as_signed, _ceiling_divide), Zeros.FIRST),
    "arith.ceildivui": _integer(_viewed(as_unsigned, _ceiling_divide), Zeros.FIRST),
    "arith.remsi": _integer(_viewed(as_signed, "fmod"), Zeros.FIRST),
    "arith.remui": _integer(_viewed(as_unsigned, "remainder"), Zeros.FIRST),
    "arith.shli": _integer(_viewed(as_signed, "left_shift"), Zeros.FIRST),
    "arith.shrsi": _integer(_viewed(as_signed, "right_shift"), Zeros.FIRST),
    "arith.shrui": _integer(_viewed(as_unsigned, "right_shift"), Zeros.FIRST),
    "arith.maxsi": _integer(_viewed(as_signed, "maximum")),
    "arith.minsi": _integer(_viewed(as_signed, "minimum")),
    "arith.maxui": _integer(_viewed(as_unsigned, "maximum")),
    "arith.minui": _integer(_viewed(as_unsigned, "minimum")),
    "math.absi": Formula("integer", 1, _viewed(as_signed, "absolute")),
    "math.ipowi": _integer(_viewed(as_signed, _integer_power)),
    "math.round": Formula("float", 1, _round_away),
    "math.rsqrt": Formula("float", 1, _reciprocal_root),
    "math.fma": Formula(
        "float", 3, _plain(lambda a, b, c: apply("add", apply("multiply", a, b), c))
    ),
    "complex.mul": Formula("complex", 2, _plain("multiply"), Zeros.ANY),
    "complex.div": Formula("complex", 2, _plain("divide"), Zeros.FIRST),
    "complex.rsqrt": Formula("complex", 1, _reciprocal_root),
}

# The result is an i1.
TESTS: dict[str, Formula] = {
    **_rows("math", "float", 1, "isnan isinf isfinite"),
    **_rows("complex", "complex", 2, "eq=equal neq=not_equal"),
}

# The result is real.
PARTS: dict[str, Formula] = {
    **_rows("complex", "complex", 1, "re=real im=imag abs=absolute"),
    "complex.angle": Formula("complex", 1, _plain(_angle)),
}

# With each cast, the result's family and the sign of its change in width, where these are fixed.
CASTS: dict[str, tuple[Formula, Family | None, int | None]] = {
    "arith.extf": (Formula("float", 1, _converted(_as_is)), "float", 1),
    "arith.truncf": (Formula("float", 1, _converted(_as_is)), "float", -1),
    "arith.extsi": (Formula("integer", 1, _converted(as_signed)), "integer", 1),
    "arith.extui": (Formula("integer", 1, _converted(as_unsigned)), "integer", 1),
    "arith.trunci": (Formula("integer", 1, _converted(_as_is)), "integer", -1),
    "arith.index_cast": (Formula("integer", 1, _converted(as_signed)), "integer", None),
    "arith.index_castui": (Formula("integer", 1, _converted(as_unsigned)), "integer", None),
    "arith.sitofp": (Formula("integer", 1, _converted(as_signed)), "float", None),
    "arith.uitofp": (Formula("integer", 1, _converted(as_unsigned)), "float", None),
    "arith.fptosi": (Formula("float", 1, _float_to(as_signed)), "integer", None),
    "arith.fptoui": (Formula("float", 1, _float_to(as_unsigned)), "integer", None),
    "arith.bitcast": (Formula(None, 1, _bitcast), None, 0),
}

_ORDERS = {"eq": "equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_OPPOSITE = {"eq": "ne", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def _compare_integers(view: View, function: str) -> Formula:
    return _integer(lambda t, _, a, b: apply(function, view(a, t)[0], view(b, t)[0]))


def _ordered(order: str, a: Node, b: Node) -> Node:
    if order == "ne":
        return apply("logical_or", apply("less", a, b), apply("greater", a, b))
    return apply(_ORDERS[order], a, b)


def _unordered(a: Node, b: Node) -> Node:
    return apply("logical_or", apply("isnan", a), apply("isnan", b))


def _compare_floats(test: Callable[..., Node], *fixed: str) -> Formula:
    return Formula("float", 2, lambda _, __, a, b: test(*fixed, a, b))


def _negated(test: Callable[..., Node]) -> Callable[..., Node]:
    return lambda *args: apply("logical_not", test(*args))


COMPARISONS: dict[str, Formula] = {
    "arith.cmpi eq": _compare_integers(_as_is, "equal"),
    "arith.cmpi ne": _compare_integers(_as_is, "not_equal"),
    **{
        f"arith.cmpi s{o}": _compare_integers(as_signed, f) for o, f in _ORDERS.items() if o != "eq"
    },
    **{
        f"arith.cmpi u{o}": _compare_integers(as_unsigned, f)
        for o, f in _ORDERS.items()
        if o != "eq"
    },
    **{f"arith.cmpf o{o}": _compare_floats(_ordered, o) for o in (*_ORDERS, "ne")},
    **{f"arith.cmpf u{o}": _compare_floats(_negated(_ordered), _OPPOSITE[o]) for o in _ORDERS},
    "arith.cmpf une": _compare_floats(apply, "not_equal"),
    "arith.cmpf uno": _compare_floats(_unordered),
    "arith.cmpf ord": _compare_floats(_negated(_unordered)),
    "arith.cmpf true": _compare_floats(lambda a, b: literal(True, I1)),
    "arith.cmpf false": _compare_floats(lambda a, b: literal(False, I1)),
}

FORMULAS: dict[str, Formula] = {
    **UNIFORM,
    **TESTS,
    **PARTS,
    **COMPARISONS,
    **{name: formula for name, (formula, _, _) in CASTS.items()},
    "math.fpowi": Formula("integer", 2, _power_by_integer),
    "arith.select": Formula(None, 3, _plain("where")),
    "complex.create": Formula(
        "float", 2, lambda _, target, *parts: apply(f"{target.dtype.name}_from_parts", *parts)
    ),
    "complex.cast": Formula("complex", 1, _converted(_as_is)),
}
