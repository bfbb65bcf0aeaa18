"""A kernel's `dtype` reaches the arithmetic, as that of `np.einsum` or of a ufunc does.

With `dtype="int32"`, `sum(W[o,i] * x[i], i)` multiplies int8 operands as int32. Casting only the
result would be too late: the products would have wrapped.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS

# Functions of a value and of a zero that names a type. The first keeps 64-bit integers, whose
# differences a float would spoil. The second gives them up, since their products overflow.
AT_LEAST, FACTOR_AT_LEAST = "at least", "factor at least"

_PRODUCTS = ("multiply", "square", "power")
_OTHER_ON_FLOATS = ("floor_divide", "remainder", "fmod", "reciprocal")  # than on integers


def widened(body: syntax.Node, dtype: DType) -> syntax.Node:
    """`body` with the operands of its outermost arithmetic made at least as wide as `dtype`.

    Conditions, comparisons and whatever lies under an explicit cast keep their types.
    """
    zero, real = syntax.Literal(dtype.type(0)), np.zeros(0, dtype).real.dtype

    def visit(node: syntax.Node, wrapper: str | None) -> syntax.Node:
        match node:
            case syntax.Apply("where", (condition, *branches)):
                return syntax.apply("where", condition, *(visit(b, wrapper) for b in branches))
            case syntax.Apply(function, args) if _is_arithmetic(function, real):
                product = ALIASES.get(function, function) in _PRODUCTS
                inner = FACTOR_AT_LEAST if product else AT_LEAST
                return syntax.apply(function, *(visit(arg, inner) for arg in args))
            case syntax.Reduction(name, body=inside) | syntax.Scatter(name, body=inside) if (
                name not in ("any", "all", "argmax", "argmin")
            ):
                return replace(node, body=visit(inside, AT_LEAST))
        return syntax.apply(wrapper, node, zero) if wrapper else node

    return body if dtype.kind == "b" else visit(body, None)


def wider(own: DType, wanted: DType, function: str) -> DType:
    """The type in which a value takes part in arithmetic whose result is `wanted`."""
    if own.kind != "c":  # `sqrt(-1)` stays nan
        wanted = np.zeros(0, wanted).real.dtype
    if own.kind in "iu" and dtypes.kind(wanted) == "f":
        if own.itemsize == 8 and function == AT_LEAST:
            return own
        return np.promote_types(own, np.float32 if dtypes.is_half(wanted) else wanted)
    return wanted if np.can_cast(own, wanted) else own


def _is_arithmetic(function: str, dtype: DType) -> bool:
    """True if the function maps `dtype` to itself, and means there what it does on less."""
    op = OPERATORS.get(ALIASES.get(function, function))
    if op is None or op.signature or op.name == "invert":
        return function == "clip"
    if dtype.kind not in "iu" and op.name in _OTHER_ON_FLOATS:
        return False
    try:
        return set(op.ufunc.resolve_dtypes((*[dtype] * op.ufunc.nin, None))) == {dtype}
    except TypeError:
        return False
