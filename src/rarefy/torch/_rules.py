"""The partial derivatives of the elementwise functions and of the reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from rarefy.base import dtypes
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.operators import ALIASES
from rarefy.compiler.algebra.syntax import Apply, Literal, Node, Ref, apply
from rarefy.compiler.notation.parser import parse

_LN2, _LN10, _HALF_TURN = math.log(2), math.log(10), math.pi / 180

# One formula for each argument. The arguments are a, b and c, and the function's value is y.
# None is a derivative of zero. At a kink the choice is PyTorch's.
_PARTIALS: dict[str, tuple[str | None, ...]] = {
    "add": ("1", "1"),
    "subtract": ("1", "-1"),
    "multiply": ("b", "a"),
    "divide": ("1 / b", "-y / b"),
    "remainder": ("1", "-(a // b)"),
    "fmod": ("1", "-trunc(a / b)"),
    "power": ("where(b == 0, 0, b * a ** (b - 1))", "where(a == 0, 0, y * log(a))"),
    "negative": ("-1",),
    "positive": ("1",),
    "square": ("2 * a",),
    "reciprocal": ("-y * y",),
    "absolute": ("sign(a)",),
    "sqrt": ("0.5 / y",),
    "cbrt": ("1 / (3 * y * y)",),
    "maximum": ("float32(a > b) + float32(a == b) / 2", "float32(a < b) + float32(a == b) / 2"),
    "minimum": ("float32(a < b) + float32(a == b) / 2", "float32(a > b) + float32(a == b) / 2"),
    "fmax": ("(a >= b) | isnan(b)", "~((a >= b) | isnan(b))"),
    "fmin": ("(a <= b) | isnan(b)", "~((a <= b) | isnan(b))"),
    "clip": ("(a >= b) & (a <= c)", "(a < b) & (b <= c)", "(a > c) | (b > c)"),
    "copysign": ("sign(a) * sign(y)", None),
    "heaviside": (None, "a == 0"),
    "ldexp": ("exp2(b)", None),
    "nextafter": ("1", None),
    "hypot": ("a / y", "b / y"),
    "deg2rad": (f"{_HALF_TURN}",),
    "rad2deg": (f"{1 / _HALF_TURN}",),
    "exp": ("y",),
    "exp2": (f"y * {_LN2}",),
    "expm1": ("y + 1",),
    "log": ("1 / a",),
    "log2": (f"{1 / _LN2} / a",),
    "log10": (f"{1 / _LN10} / a",),
    "log1p": ("1 / (1 + a)",),
    "logaddexp": ("exp(a - y)", "exp(b - y)"),
    "logaddexp2": ("exp2(a - y)", "exp2(b - y)"),
    "sin": ("cos(a)",),
    "cos": ("-sin(a)",),
    "tan": ("1 + y * y",),
    "sinh": ("cosh(a)",),
    "cosh": ("sinh(a)",),
    "tanh": ("1 - y * y",),
    "arcsin": ("1 / sqrt(1 - a * a)",),
    "arccos": ("-1 / sqrt(1 - a * a)",),
    "arctan": ("1 / (1 + a * a)",),
    "arcsinh": ("1 / sqrt(1 + a * a)",),
    "arccosh": ("1 / (sqrt(a - 1) * sqrt(a + 1))",),
    "arctanh": ("1 / (1 - a * a)",),
    "erf": (f"{2 / math.sqrt(math.pi)} * exp(-a * a)",),
    "sigmoid": ("y * (1 - y)",),
    "relu": ("a > 0",),
    "rsqrt": ("-0.5 * y * y * y",),
    "arctan2": ("b / (a * a + b * b)", "-a / (a * a + b * b)"),
    **dict.fromkeys(("conjugate", "real"), ("1",)),
    **dict.fromkeys(("imag", "angle", "sign"), (None,)),
    **{name: ("1",) for name in dtypes.NAMES if "float" in name or "complex" in name},
}
_PARTIALS |= {"float_power": _PARTIALS["power"], "fabs": _PARTIALS["absolute"]}

# These are constant between their steps, or give whole numbers.
_STEPS = {
    *("floor", "ceil", "trunc", "rint", "round", "floor_divide", "gcd", "lcm", "signbit"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_xor", "logical_not", "isnan", "isinf", "isfinite"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_count", "invert"),
    *("left_shift", "right_shift"),
    *(name for name in dtypes.NAMES if name not in _PARTIALS),
}

FLAT_REDUCTIONS = "any", "all", "argmax", "argmin"

# With complex numbers, the loss changes by real(h * dy). A function that is not holomorphic has
# no partial derivative, so its formula gives the argument's h from the function's.
_CONJUGATING = {
    "conjugate": "conjugate(h)",
    "imag": "real(h) * -1j",
    "absolute": "real(h) * conjugate(sign(a))",
    "angle": "real(h) * where(a == 0, 0, -1j / a)",
    "sign": "where(a == 0, 0, 1j * imag(h * y) / a)",
    **{name: "real(h)" for name in ("real", *dtypes.NAMES) if name == "real" or "float" in name},
}


def partials(node: Apply, value: Node) -> list[Node | None]:
    """The derivative of the function by each argument. `value` is a way to read its value."""
    name = ALIASES.get(node.function, node.function)
    if name in _STEPS:
        return [None] * len(node.args)
    if name not in _PARTIALS:
        raise InvalidError(f"{name} has no derivative")
    names = dict(zip("abc", node.args, strict=False), y=value)
    return [_filled(_formula(text), names) if text else None for text in _PARTIALS[name]]


def conjugated(node: Apply, value: Node, weight: Node) -> Node | None:
    """The weight of the argument of a function that is not holomorphic; None for any other."""
    text = _CONJUGATING.get(ALIASES.get(node.function, node.function))
    return _filled(_formula(text), {"a": node.args[0], "y": value, "h": weight}) if text else None


def product_of_others(factor: Node, over: Callable[[str, Node], Node]) -> Node:
    """The derivative of a `prod` by a factor, which may be zero. `over` reduces its points."""
    is_zero = apply("equal", factor, Literal(0))
    nonzero = apply("where", is_zero, Literal(1), factor)
    alone = apply("equal", over("sum", is_zero), is_zero)
    return apply("where", alone, apply("divide", over("prod", nonzero), nonzero), Literal(0))


@cache
def _formula(text: str) -> Node:
    return parse(f"formula = {text}")[0].body


def _filled(formula: Node, names: dict[str, Node]) -> Node:
    if isinstance(formula, Ref):
        return names[formula.name]
    return syntax.map_children(formula, lambda child: _filled(child, names))
