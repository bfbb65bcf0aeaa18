"""Types a call as NumPy would, and inserts the casts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import BOOL, FLOAT64, INT64, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import Const, Expr, cast, constant
from rarefy.compiler.algebra.operators import ALIASES, OPERATORS, WHERE, Operator
from rarefy.compiler.algebra.widening import AT_LEAST, FACTOR_AT_LEAST, wider

_PYTHON = {"i": int, "u": int, "f": float, "c": complex}
_COMPOSITES = {"where": 3, "clip": 3, "round": 1, "angle": 1}


class Typed(NamedTuple):
    expr: Expr
    weak: bool = False  # a Python number, which takes its neighbour's type


def arity(name: str) -> int | None:
    """The number of arguments of a function in the notation, or None if there is no such."""
    op = OPERATORS.get(ALIASES.get(name, name))
    if op is not None and op.public:
        return op.ufunc.nin
    return 1 if name in dtypes.NAMES else _COMPOSITES.get(name)


def literal(value: Any) -> Typed:
    weak = type(value) in (int, float, complex)
    # An integer past 64 bits can still meet a float.
    array = np.asarray(
        float(value) if type(value) is int and not -(2**63) <= value < 2**64 else value
    )
    return Typed(constant(dtypes.element_type(array.dtype), array), weak)


class Promoter:
    def __init__(self) -> None:
        # Python integers that are given at each call, with the types that they must fit.
        self.narrowed: list[tuple[Expr, DType]] = []

    def apply(self, name: str, *args: Typed) -> Typed:
        if name in dtypes.NAMES:
            return Typed(cast(args[0].expr, dtypes.element_type(name)))
        if name in (AT_LEAST, FACTOR_AT_LEAST):
            (expr, weak), wanted = args[0], args[1].expr.dtype
            return args[0] if weak else Typed(cast(expr, wider(expr.dtype, wanted, name)))
        kind = dtypes.kind(args[0].expr.dtype)
        match name:
            case "where":
                dtype = self.common(args[1:])
                branches = (cast(arg.expr, dtype) for arg in args[1:])  # np.where wraps
                return Typed(call(dtype, WHERE, cast(args[0].expr, BOOL), *branches))
            case "clip":
                return self.apply("minimum", self.apply("maximum", *args[:2]), args[2])
            case "round":
                return Typed(args[0].expr) if kind in "iu" else self.apply("rint", *args)
            case "angle":
                imaginary = self.apply("imag", *args) if kind == "c" else literal(0)
                return self.apply("arctan2", imaginary, self.apply("real", *args))
        return self._ufunc(OPERATORS[ALIASES.get(name, name)], args)

    def common(self, args: Sequence[Typed]) -> DType:
        """`np.result_type`. The ufunc is asked because it also knows bfloat16."""
        if len(args) == 1:
            return args[0].expr.dtype
        first, *rest = sorted(args, key=lambda arg: arg.weak)
        for arg in rest:
            dtype = _signature(OPERATORS["add"], (first, arg))[-1]
            first = Typed(constant(dtype, 0), first.weak)
        return first.expr.dtype

    def fit(self, arg: Typed, dtype: DType) -> Expr:
        if arg.weak and dtype.kind in "iu" and arg.expr.dtype != dtype:
            if isinstance(arg.expr, Const):
                check_fits(arg.expr.value, dtype)
            else:
                self.narrowed.append((arg.expr, dtype))
        return cast(arg.expr, dtype)

    def _ufunc(self, op: Operator, args: tuple[Typed, ...]) -> Typed:
        *inputs, dtype = _signature(op, args)
        if dtype == BOOL and all(arg.expr.dtype.kind in "iu" for arg in args):
            # A comparison with a Python integer is exact, whether or not it fits.
            inputs = [a.expr.dtype if a.weak else t for a, t in zip(args, inputs, strict=True)]
            inputs = [INT64 if len(set(inputs)) > 1 and t != np.uint64 else t for t in inputs]
        exprs = [self.fit(arg, type_) for arg, type_ in zip(args, inputs, strict=True)]
        weak = op.python is not None and all(arg.weak for arg in args)
        if op.name == "power" and isinstance(exponent := exprs[1], Const):
            if dtype.kind == "i" and exponent.value < 0:
                if not weak:
                    raise InvalidError("an integer cannot be raised to a negative integer power")
                dtype, exprs = FLOAT64, [cast(expr, FLOAT64) for expr in exprs]
            elif exponent.value == 2 or (dtype.kind in "fc" and exponent.value == 0.5):
                op, exprs = OPERATORS["square" if exponent.value == 2 else "sqrt"], exprs[:1]
        if op.on_bools and dtype == BOOL:
            op = OPERATORS[op.on_bools]
        return Typed(call(dtype, op, *exprs), weak)


def check_assignable(name: str, held: DType, given: DType) -> None:
    if not (dtypes.kind(given) == dtypes.kind(held) or np.can_cast(given, held, "same_kind")):
        raise KindError(f"{name} holds {held}, so it cannot be updated in place with {given}")


def check_fits(value: Any, dtype: DType) -> None:
    if not dtypes.lowest(dtype) <= int(value) <= dtypes.highest(dtype):
        raise InvalidError(
            f"the Python integer {value} does not fit in {dtype}; cast the other side"
        )


def _signature(op: Operator, args: Sequence[Typed]) -> tuple[DType, ...]:
    if op.signature:
        return op.signature
    given = [_PYTHON[a.expr.dtype.kind] if a.weak else a.expr.dtype for a in args]
    if all(arg.weak for arg in args):
        given = [arg.expr.dtype for arg in args]
    try:
        signature = op.ufunc.resolve_dtypes((*given, None))
        return tuple(map(dtypes.element_type, signature))
    except TypeError:
        names = " and ".join(arg.expr.dtype.name for arg in args)
        raise KindError(f"{op.name} is not defined for {names}") from None
