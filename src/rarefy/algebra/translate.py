"""Types one statement's expression."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from rarefy import dtypes
from rarefy.algebra import syntax
from rarefy.algebra.affine import Affine
from rarefy.algebra.backgrounds import split_sum
from rarefy.algebra.default_format import default_levels
from rarefy.algebra.evaluate import call
from rarefy.algebra.expr import (
    Access,
    Assignment,
    Axis,
    Call,
    Const,
    Coordinate,
    Expr,
    Gate,
    Index,
    Present,
    Scalar,
    Size,
    cast,
    constant,
    is_empty,
    substitute,
    walk,
)
from rarefy.algebra.extents import reach
from rarefy.algebra.operators import ABSORBING_ADD, ADD, CAST, MULTIPLY, OPERATORS, OR, WHERE
from rarefy.algebra.problem import buffer_name, level_size, whole_access
from rarefy.algebra.promotion import Promoter, Typed, literal
from rarefy.algebra.reductions import everywhere, fold, presence, reduction
from rarefy.algebra.support import equals, fill, has_gaps, is_uniform
from rarefy.dtypes import BOOL, INT64, DType
from rarefy.errors import InvalidError, KindError
from rarefy.formats.levels import Level

_SPLIT_FROM = 1 << 22  # points
REDUCTIONS = {
    **{"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"},
    **{"any": "logical_or", "all": "logical_and"},
}


class Stored(NamedTuple):
    """An operand, or a temporary that is computed before it is read."""

    tensor: str
    levels: tuple[Level, ...]
    shape: tuple[int, ...]
    gap: Expr
    weak: bool = False
    raw: bool = False


class Inlined(NamedTuple):
    """A temporary that is read as its expression, so that the planner can fuse it."""

    indices: tuple[Index, ...]
    shape: tuple[int, ...]
    typed: Typed


Source: TypeAlias = Stored | Inlined


class Context(Protocol):
    """The program around the statement."""

    sources: dict[str, Source]
    offsets: Mapping[str, int]
    assignments: list[Assignment]
    promoter: Promoter
    absorbing: bool
    splitting: bool

    def fresh(self, prefix: str) -> str: ...
    def number(self, value: int) -> str: ...
    def index(self, label: str, size: Size) -> Index: ...
    def scalar(self, body: Expr, guard: bool = False) -> Scalar: ...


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
                return Typed(self._refined(expr), weak)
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
            elif (side := self.sides.get((source.tensor, dim))) is None:  # type: ignore[assignment]
                side = Size(self.context.number(length)) if length > 1 else Size(None, length)
                self.sides[source.tensor, dim] = side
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
        total = (op is ADD and self._split(indices, widened)) or reduction(op, indices, widened)
        if not total.free and not is_uniform(total):
            total = self.context.scalar(total)
        return cast(total, dtype)

    def _split(self, indices: tuple[Index, ...], body: Expr) -> Expr | None:
        """Small sums are left whole: splitting them would only cost accuracy."""
        points = math.prod(
            self.extents[index.label] for index in body.free if index.label in self.extents
        )
        if (
            not self.context.splitting
            or points < _SPLIT_FROM
            or (total := split_sum(indices, body)) is None
        ):
            return None
        if total.dtype.kind in "fc":
            hazard = self.promoter.apply(
                "logical_not", self.promoter.apply("isfinite", Typed(total))
            ).expr
            self.context.scalar(fold(OR, tuple(sorted(hazard.free)), hazard), guard=True)
        return total

    def _refined(self, expr: Expr) -> Expr:
        """The same values, with more gaps where the operator table alone finds too few."""
        if not isinstance(expr, Call):
            return expr
        if expr.op is WHERE:
            return _structural_where(expr)
        if self.context.absorbing and expr.op.name in ("add", "subtract"):
            return self._absorbed(expr) if dtypes.kind(expr.dtype) == "f" else expr
        return expr

    def _absorbed(self, total: Call) -> Expr:
        left, right = total.args
        if total.op.name == "subtract":
            right = call(right.dtype, OPERATORS["negative"], right)
        for infinity, op in ABSORBING_ADD.items():
            pairs = ((left, right), (right, left))
            others = [b for a, b in pairs if has_gaps(a) and equals(fill(a), infinity)]
            hazards = [self._hazard(term, -infinity) for other in others for term in _terms(other)]
            if others and not any(equals(fill(hazard), True) for hazard in hazards):
                for hazard in hazards:
                    if not isinstance(hazard, Const):
                        self.context.scalar(
                            fold(OR, tuple(sorted(hazard.free)), hazard), guard=True
                        )
                return Call(total.dtype, op, (left, right))
        return total

    def _hazard(self, term: Expr, opposite: float) -> Expr:
        beyond = self.promoter.apply(
            "greater" if opposite < 0 else "less", Typed(term), literal(opposite)
        )
        return self.promoter.apply("logical_not", beyond).expr


def _terms(expr: Expr) -> Iterator[Expr]:
    if isinstance(expr, Call) and expr.op.name == "add":
        for arg in expr.args:
            yield from _terms(arg)
    else:
        yield expr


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


def _structural_where(choice: Call) -> Expr:
    """A condition on indices and patterns alone, as in a triangle, also decides the pattern."""
    condition, chosen, otherwise = choice.args
    nodes = walk(condition, lambda node: isinstance(node, Present))
    gap = fill(choice)
    if gap is None or not has_gaps(choice) or any(isinstance(node, Access) for node in nodes):
        return choice
    if not isinstance(gap, Const) or not all(
        equals(fill(b), gap.value) for b in (chosen, otherwise)
    ):
        return choice
    there = call(BOOL, WHERE, condition, presence(chosen), presence(otherwise))
    return Gate(choice.dtype, there, choice, gap)
