"""Types one statement's expression."""

from __future__ import annotations

import numpy as np

from rarefy.base import dtypes, limits
from rarefy.base.dtypes import BOOL, FLOAT64, INT64, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.backgrounds import sum_in_parts
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Call,
    Coordinate,
    Expr,
    Gate,
    Index,
    cast,
    constant,
    is_empty,
)
from rarefy.compiler.algebra.extents import reach, resolved
from rarefy.compiler.algebra.extremes import largest, place_of
from rarefy.compiler.algebra.indexing import without_picks
from rarefy.compiler.algebra.operators import ADD, CAST, MULTIPLY, OPERATORS, WHERE, Operator
from rarefy.compiler.algebra.promotion import Typed, literal
from rarefy.compiler.algebra.reads import Reads, Ties
from rarefy.compiler.algebra.reductions import everywhere, points, presence, reduction
from rarefy.compiler.algebra.refinements import refined
from rarefy.compiler.algebra.scatters import landed, scattered
from rarefy.compiler.algebra.support import is_uniform

REDUCTIONS = {
    **{"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"},
    **{"any": "logical_or", "all": "logical_and"},
}
PLACES = ("argmax", "argmin")


class Translator(Reads):
    def translate(self, node: syntax.Node) -> Typed:
        match node:
            case syntax.Literal(value):
                return literal(value)
            case syntax.IndexValue(subscript):
                return Typed(Coordinate(INT64, self.subscript(subscript)))
            case syntax.Ref() | syntax.Gather():
                return self.read(node)
            case syntax.Reduction() | syntax.Scatter():
                return Typed(self._reduction(node))
            case syntax.TopK():
                return Typed(self._largest(node))
        args = [self.translate(child) for child in syntax.children(node)]
        match node:
            case syntax.Apply(function):
                expr, weak = self.context.promoter.apply(function, *args)
                return Typed(refined(expr, self.context), weak)
            case syntax.Stored():
                return Typed(
                    presence(everywhere(args[0].expr) if is_uniform(args[0].expr) else args[0].expr)
                )
            case syntax.Keep():
                condition, body, gap = (arg.expr for arg in args)
                return Typed(Gate(body.dtype, cast(condition, BOOL), body, cast(gap, body.dtype)))
        pattern, body = (arg.expr for arg in args)
        zero = constant(body.dtype, 0)
        return Typed(call(body.dtype, WHERE, presence(pattern), everywhere(body), zero))

    def _reduction(self, node: syntax.Reduction | syntax.Scatter) -> Expr:
        outer = self.scope
        ties = Ties(list(self.bind(node.indices)), [])
        if isinstance(node, syntax.Scatter):
            for target, place in zip(node.targets, node.places, strict=True):
                self.tie(self.scope[target], place, ties)
        body = self.translate(node.body).expr
        self.scope = outer
        name, indices = node.function, tuple(ties.indices)
        if name in ("max", "min", *PLACES) and is_empty(indices) and not ties.conditions:
            raise InvalidError(f"{name} over {', '.join(node.indices)} has no points, so no value")
        if name in PLACES:
            return self._once(place_of(name == "argmax", indices[0], body, self.context))
        if name == "mean":
            return self._mean(indices, ties.conditions, body)
        op = reduction_operator(name, dtype := _reduced_type(name, body.dtype))
        carried = dtypes.accumulator(dtype) if op.repeated else dtype
        widened = _widened(body, carried) if name == "einsum" else cast(body, carried)
        return cast(self._total(op, indices, ties.conditions, widened), dtype)

    def _total(
        self, op: Operator, indices: tuple[Index, ...], conditions: list[Expr], body: Expr
    ) -> Expr:
        if op is ADD:
            indices, body = without_picks(indices, body, self.picks)
        if conditions:
            return scattered(op, indices, conditions, body)
        parts = sum_in_parts(indices, body, self.context) if op is ADD else None
        return self._once(parts or reduction(op, indices, body))

    def _once(self, total: Expr) -> Expr:
        """A reduction to one number is computed ahead, unless a loop changes what it reads."""
        stays = total.free or is_uniform(total) or self.changes_in(total)
        return total if stays else self.context.scalar(total)

    def _largest(self, node: syntax.TopK) -> Expr:
        body, along = self.translate(node.body).expr, self.scope[node.index]
        count, _ = reach(resolved(node.count, self.context.offsets), {})
        if count < 0:
            raise InvalidError(f"topk keeps {node.count} entries, which is less than 0")
        indices = [index for index in self.scope.values() if index in body.free or index == along]
        kept = self.context.number(min(count, limits.SIDE))
        return largest(body, indices, along, kept, self.context)

    def _mean(self, indices: tuple[Index, ...], conditions: list[Expr], body: Expr) -> Expr:
        dtype = FLOAT64 if body.dtype.kind in "biu" else body.dtype
        carried = dtypes.accumulator(dtype)
        total = self._total(ADD, indices, conditions, cast(body, carried))
        count = landed(indices, conditions) if conditions else points(indices, FLOAT64)
        if conditions or is_empty(indices):  # a gap over 0 would be a strong zero, and not nan
            total = everywhere(total)
        return cast(call(carried, OPERATORS["divide"], total, cast(count, carried)), dtype)


def reduction_operator(name: str, dtype: DType) -> Operator:
    op = ADD if name == "einsum" else OPERATORS[REDUCTIONS.get(name, name)]
    if op.identity(dtype) is None:
        raise KindError(f"{name} cannot reduce {dtype}")
    return OPERATORS[op.on_bools] if dtype == BOOL and op.on_bools else op


def _reduced_type(name: str, dtype: DType) -> DType:
    if name in ("sum", "prod") and dtype.kind in "biu":
        return np.dtype("uint64") if dtype.kind == "u" else INT64
    return BOOL if REDUCTIONS.get(name, name).startswith("logical") else dtype


def _widened(product: Expr, dtype: DType) -> Expr:
    """As in `np.einsum`, each factor is cast to the sum's type before any are multiplied."""
    inner = product
    if (
        isinstance(product, Call)
        and product.op is CAST
        and np.can_cast(product.args[0].dtype, dtype)
    ):
        inner = product.args[0] if np.can_cast(product.args[0].dtype, product.dtype) else product
    if isinstance(inner, Call) and inner.op is MULTIPLY:
        return call(dtype, MULTIPLY, *(_widened(arg, dtype) for arg in inner.args))
    return cast(inner, dtype)
