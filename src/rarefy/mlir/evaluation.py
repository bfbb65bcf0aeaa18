"""A scalar operation's value outside any kernel, on NumPy's scalars and small vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from rarefy.base.dtypes import NAMES, convert, element_type
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.syntax import Apply, Literal, Node, Ref
from rarefy.mlir.scalars import FORMULAS
from rarefy.mlir.types import Scalar


@cache
def evaluator(name: str, source: Scalar, target: Scalar) -> Callable[[Sequence[Any]], Any]:
    formula = FORMULAS[name]
    root = _closure(formula.build(source, target, *(Ref(str(n)) for n in range(formula.arity))))

    def evaluate(operands: Sequence[Any]) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(root(operands), target.dtype)[()]

    return evaluate


def _closure(node: Node) -> Callable[[Sequence[Any]], Any]:
    match node:
        case Literal(value):
            return lambda _: value
        case Ref(name):
            position = int(name)
            return lambda operands: operands[position]
        case Apply(function, args):
            fold, parts = _fold(function), list(map(_closure, args))
            return lambda operands: fold(*[part(operands) for part in parts])
    raise AssertionError(node)


def _fold(function: str) -> Callable[..., Any]:
    if function in NAMES:
        dtype = element_type(function)
        return lambda value: convert(value, dtype)
    if function == "where":
        return np.where
    return OPERATORS[function].fold or OPERATORS[function].ufunc
