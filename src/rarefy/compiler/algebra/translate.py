"""Types one statement's expression."""

from __future__ import annotations

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import BOOL, INT64, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.backgrounds import sum_in_parts
from rarefy.compiler.algebra.context import Context, Inlined, Stored
from rarefy.compiler.algebra.default_format import default_levels
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Axis,
    Call,
    Coordinate,
    Expr,
    Gate,
    Index,
    Scalar,
    Size,
    cast,
    constant,
    is_empty,
    substitute,
)
from rarefy.compiler.algebra.extents import reach
from rarefy.compiler.algebra.operators import ADD, CAST, MULTIPLY, OPERATORS, WHERE
from rarefy.compiler.algebra.problem import buffer_name, level_size, whole_access
from rarefy.compiler.algebra.promotion import Typed, literal
from rarefy.compiler.algebra.reductions import everywhere, presence, reduction
from rarefy.compiler.algebra.refinements import refined
from rarefy.compiler.algebra.support import fill, is_uniform

REDUCTIONS = {
    **{"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"},
    **{"any": "logical_or", "all": "logical_and"},
}


class Translator:
    def __init__(self, context: Context, extents: dict[str, int], sizes: dict[str, Size]) -> None:
        self.context, self.extents, self.sizes = context, extents, sizes
        self.promoter = context.promoter
        self.scope = {n: Index(context.number(v), n, None) for n, v in context.offsets.items()}
        self.sides: dict[tuple[str, int], Size] = {}

    def bind(self, names: tuple[str, ...]) -> tuple[Index, ...]:
        self.scope = self.scope | {n: self.context.index(n, self.sizes[n]) for n in names}
        return tuple(self.scope[name] for name in names)

    def translate(self, node: syntax.Node) -> Typed:
        match node:
            case syntax.Literal(value):
                return literal(value)
            case syntax.IndexValue(subscript):
                return Typed(Coordinate(INT64, self._subscript(subscript)))
            case syntax.Ref():
                return self._ref(node)
            case syntax.Reduction():
                return Typed(self._reduction(node))
        args = [self.translate(child) for child in syntax.children(node)]
        match node:
            case syntax.Apply(function):
                expr, weak = self.promoter.apply(function, *args)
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

    def _subscript(self, subscript: syntax.Subscript) -> Affine[Index]:
        return subscript.substitute(lambda name: Affine.of(self.scope[name]))

    def _outside(self, subscript: syntax.Subscript, length: int) -> bool:
        offsets = self.context.offsets
        known = subscript.substitute(
            lambda n: Affine((), offsets[n]) if n in offsets else Affine.of(n)
        )
        low, high = reach(known, self.extents)
        return low < 0 or high >= length

    def _ref(self, ref: syntax.Ref) -> Typed:
        source = self.context.sources[ref.name]
        subscripts = [self._subscript(subscript) for subscript in ref.subscripts]
        outside = list(map(self._outside, ref.subscripts, source.shape))
        if isinstance(source, Inlined):
            if not any(outside):
                body = substitute(
                    source.typed.expr, dict(zip(source.indices, subscripts, strict=True))
                )
                return Typed(body, source.typed.weak)
            source = self._computed(source)
        if not source.shape:
            return Typed(
                Scalar(source.gap.dtype, buffer_name(source.tensor, "values")), source.weak
            )
        axes = []
        for level in source.levels:
            dim, length = level.dim, source.shape[level.dim]
            bare = ref.subscripts[dim].bare
            if bare in self.extents and self.extents[bare] == length:
                side = self.sizes[bare]
            elif length <= 1:
                side = Size(None, length)
            else:
                side = self.sides.setdefault(
                    (source.tensor, dim), Size(self.context.number(length))
                )
            axes.append(Axis(level, subscripts[dim], level_size(level, side), outside[dim], side))
        return Typed(Access(source.gap.dtype, source.tensor, tuple(axes), source.gap, source.raw))

    def _computed(self, source: Inlined) -> Stored:
        body, tensor = source.typed.expr, self.context.fresh("r")
        gap = fill(body) or constant(body.dtype, 0)
        levels = tuple(
            l._replace(kind=l.kind.assembled) for l in default_levels(body, source.indices)
        )
        target = whole_access(tensor, levels, source.indices, gap)
        self.context.assignments.append(Assignment(target, body))
        return Stored(tensor, levels, source.shape, gap)

    def _reduction(self, node: syntax.Reduction) -> Expr:
        outer = self.scope
        indices = self.bind(node.indices)
        body = self.translate(node.body).expr
        self.scope = outer
        name, dtype = node.function, body.dtype
        op = ADD if name == "einsum" else OPERATORS[REDUCTIONS.get(name, name)]
        if name in ("sum", "prod") and dtype.kind in "biu":
            dtype = np.dtype("uint64") if dtype.kind == "u" else INT64
        elif op.name.startswith("logical"):
            dtype = BOOL
        if op.identity(dtype) is None:
            raise KindError(f"{name} cannot reduce {dtype}")
        if name in ("max", "min") and is_empty(indices):
            raise InvalidError(f"{name} over {', '.join(node.indices)} has no points, so no value")
        if dtype == BOOL and op.on_bools:
            op = OPERATORS[op.on_bools]
        carried = dtypes.accumulator(dtype) if op.repeated else dtype
        widened = _widened(body, carried) if name == "einsum" else cast(body, carried)
        parts = sum_in_parts(indices, widened, self.context) if op is ADD else None
        total = parts or reduction(op, indices, widened)
        if not total.free and not is_uniform(total):
            total = self.context.scalar(total)
        return cast(total, dtype)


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
