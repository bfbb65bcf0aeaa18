"""A scalar operation in compiled code, from the same tree that a kernel would compile."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from rarefy.compiler.algebra import expr, promotion
from rarefy.compiler.algebra.syntax import Apply, Literal, Node, Ref
from rarefy.compiler.lower.arithmetic import apply
from rarefy.loops import numbers
from rarefy.loops.builder import Builder
from rarefy.loops.numbers import Number
from rarefy.mlir.scalars import FORMULAS
from rarefy.mlir.types import Scalar


def computed(
    code: Builder, name: str, types: tuple[Scalar, ...], target: Scalar, operands: Sequence[Number]
) -> Number:
    def emit(node: expr.Expr) -> Number:
        if isinstance(node, expr.Const):
            return numbers.constant(node.dtype, node.value)
        if isinstance(node, expr.Scalar):
            return operands[int(node.buffer)]
        assert isinstance(node, expr.Call)
        return numbers.named(code, "x", apply(node.op, node.dtype, *map(emit, node.args)))

    return emit(_typed(name, types, target))


@cache
def _typed(name: str, types: tuple[Scalar, ...], target: Scalar) -> expr.Expr:
    def typed(node: Node) -> promotion.Typed:
        if isinstance(node, Literal):
            return promotion.literal(node.value)
        if isinstance(node, Ref):
            return promotion.Typed(expr.Scalar(types[int(node.name)].dtype, node.name))
        assert isinstance(node, Apply)
        return promotion.Promoter().apply(node.function, *map(typed, node.args))

    tree = FORMULAS[name].build(types[-1], target, *(Ref(str(n)) for n in range(len(types))))
    return expr.cast(typed(tree).expr, target.dtype)
