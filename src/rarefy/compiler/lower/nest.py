"""Generates loops inside loops, and each expression as early as its indices allow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rarefy.base import dtypes
from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import (
    Access,
    Beside,
    Call,
    Const,
    Coordinate,
    Expr,
    Extent,
    Fold,
    Gate,
    Index,
    Position,
    Present,
    Scalar,
    is_zero,
    walk,
)
from rarefy.compiler.algebra.operators import ADD, Operator
from rarefy.compiler.algebra.support import equals, fill, has_gaps, leaves, required, rule, support
from rarefy.compiler.lower.arithmetic import apply
from rarefy.compiler.lower.cursors import locate
from rarefy.compiler.lower.folds import fold_at
from rarefy.compiler.lower.iterate import iterate
from rarefy.compiler.lower.loop import LoopWriter, flag, open_accesses, truth
from rarefy.compiler.lower.panels import with_panels
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.scope import Item, Scope
from rarefy.compiler.schedule.tree import Fetch, Loop
from rarefy.formats.kinds import Span
from rarefy.loops import numbers
from rarefy.loops.numbers import Number, by_parts, choose
from rarefy.loops.types import BYTES, U64
from rarefy.loops.values import (
    FALSE,
    TRUE,
    ZERO,
    Value,
    any_lane,
    binary,
    cast,
    index,
    is_const,
    least,
)

Visit = Callable[[Scope], None]
_LINE, _MOST_FETCHED = 64, 512  # bytes; the CPU follows a longer row by itself


class NestWriter:
    """`chunk` is a range of the split index, and `cut` one of the entries that are cut."""

    def __init__(self, phase: Phase, chunk: Span | None = None, cut: Span | None = None) -> None:
        self.phase, self.code, self.chunk, self.cut = phase, phase.code, chunk, cut

    def combine(self, op: Operator, dtype: DType, total: Number, term: Number) -> Number:
        if (
            op is ADD
            and self.phase.nest.reassociate
            and dtype.kind in "fc"
            and not dtypes.is_half(dtype)
        ):
            return by_parts(lambda a, b: binary("accumulate", a, b), total, term)
        return apply(op, dtype, total, term)

    def run_nest(
        self, scope: Scope, visit: Visit, after: Callable[[int, Scope], None] = lambda *_: None
    ) -> None:
        nest = self.phase.nest
        scope = scope._replace(branches=nest.first_branches, part=self.cut)
        with self.code.block("loops"):
            self.run(scope, nest.inner, nest.body, visit, after)

    def run(
        self,
        scope: Scope,
        loops: tuple[Loop, ...],
        expr: Expr,
        visit: Visit,
        after: Callable[[int, Scope], None] = lambda *_: None,
        guarded: bool = True,
    ) -> None:
        """`visit` each point where `expr` may be present. `after` follows each loop's body.

        Unless `guarded`, the innermost body is entered even where `expr` is known to be absent.
        """
        phase = self.phase

        def level(depth: int, scope: Scope) -> None:
            scope = self.descend(scope, expr)
            if depth == len(loops):
                with self.guard(scope, expr, guarded or self._has_loops(scope, expr)) as inside:
                    visit(inside)
            else:
                with (
                    self.guard(scope, expr) as outer,
                    self.guard(self._hoist(outer, expr), expr) as inside,
                ):
                    chunk = self.chunk if loops[depth] is phase.nest.first else None
                    writer = LoopWriter(phase, inside, loops[depth], expr, chunk)
                    self.iterate(writer, partial(trip, depth))
            after(depth, scope)

        def trip(depth: int, scope: Scope) -> None:
            loop, inside = loops[depth], TRUE
            for subscript, size in loop.checks:
                at = cast(phase.subscript(subscript, scope.coords), U64)
                inside &= at < cast(phase.size(size), U64)
            with self.code.when(inside):
                if loop.polls:
                    phase.poll()
                for fetch in loop.fetches:
                    _fetch(phase, fetch, self.descend(scope, fetch.picks))
                if loop.packs:
                    scope = with_panels(phase, scope, loop)
                level(depth + 1, scope._replace(branches=loop.branches + scope.branches))

        level(0, scope)

    def iterate(self, loop: LoopWriter, body: Visit) -> None:
        iterate(loop, body)

    def fold(self, scope: Scope, fold: Fold) -> tuple[Number, Value]:
        return fold_at(self, scope, fold)

    def descend(self, scope: Scope, expr: Expr) -> Scope:
        """Follow each access as far as its subscripts are bound."""
        places = dict(scope.places)
        for access in open_accesses(expr, scope):
            place = scope.place(access)
            while (
                place.depth < len(access.axes) and access.loops[place.depth] <= scope.coords.keys()
            ):
                at = self._with_computed(scope, access.axes[place.depth].subscript)
                place = places[access] = locate(self.phase, at, access, place)
        return scope._replace(places=places)

    def _has_loops(self, scope: Scope, expr: Expr) -> bool:
        nodes = walk(expr, lambda node: node in scope.known)
        return any(isinstance(node, Fold) and node not in scope.known for node in nodes)

    def _with_computed(self, scope: Scope, subscript: Affine[Index]) -> Scope:
        """The scope in which the parts of a subscript such as `p[i] + k` have their values."""
        for part in subscript.indices:
            if part.value is not None:
                value = self.evaluate(self.descend(scope, part.value), part.value).value
                scope = scope.bind(part, index(numbers.parts(value)[0]))
        return scope

    @contextmanager
    def guard(self, scope: Scope, expr: Expr, wanted: bool = True) -> Iterator[Scope]:
        """Skip what follows if `expr` is certainly absent. Inside, what it needs is present."""
        formula = support(expr, scope.known)
        possible = any_lane(truth(formula, lambda leaf: flag(scope, leaf))) if wanted else TRUE
        if is_const(possible, True):
            yield scope
            return
        places, known = dict(scope.places), dict(scope.known)
        for leaf in required(formula):
            if flag(scope, leaf).type.lanes > 1:
                continue
            if leaf in known:
                known[leaf] = Item(known[leaf].entry, TRUE, known[leaf].entry)
            elif isinstance(leaf, Access):
                places[leaf] = scope.place(leaf)._replace(present=TRUE)
        doubtful: list[object] = [
            leaf for leaf in leaves(formula) if not is_const(flag(scope, leaf), True)
        ]
        with self.code.when(possible):
            yield scope._replace(places=places, known=known).skipping(*doubtful or [formula])

    def _hoist(self, scope: Scope, expr: Expr) -> Scope:
        scope = scope._replace(known=dict(scope.known))

        def ready(node: Expr) -> bool:
            return node.free <= scope.coords.keys()

        for node in walk(expr, lambda node: node in scope.known or ready(node)):
            if ready(node):
                self._evaluate(scope, node)
        return scope

    def evaluate(self, scope: Scope, expr: Expr) -> Item:
        return self._evaluate(scope._replace(known=dict(scope.known)), expr)

    def constant(self, expr: Expr) -> Number:
        return self.evaluate(Scope({}, {}, {}), expr).value

    def _evaluate(self, scope: Scope, expr: Expr) -> Item:
        """Adds to `scope.known`, which must be the caller's own."""
        if expr not in scope.known:
            scope.known[expr] = self._compute(scope, expr)
        return scope.known[expr]

    def _compute(self, scope: Scope, expr: Expr) -> Item:
        phase, dtype = self.phase, expr.dtype
        type_ = numbers.register_type(dtype)
        match expr:
            case Const():
                return self._item(expr, numbers.constant(dtype, expr.value), FALSE)
            case Scalar(buffer=name):
                return self._item(expr, numbers.read(phase.buffer(name, dtype), dtype, ZERO), FALSE)
            case Extent(size=size):
                return self._item(expr, cast(phase.size(size), type_), FALSE)
            case Coordinate(subscript=subscript):
                return self._item(expr, cast(phase.subscript(subscript, scope.coords), type_), TRUE)
            case Access():
                place = scope.place(expr)
                if place.entry is not None:
                    return self._item(expr, place.entry, place.present, natural=False)
                return self._loaded(scope, expr, place.parent.start, place.present)
            case Beside(leader=Access() as leader):
                present = self._evaluate(scope, leader).present
                return self._loaded(scope, expr, scope.place(leader).parent.start, present)
            case Position(leader=Access() as leader):
                place = scope.place(leader)
                return self._item(expr, cast(place.parent.start, type_), place.present, False)
            case Fold():
                total, found = self.fold(scope, expr)
                return self._item(expr, total, found if has_gaps(expr) else TRUE)
        items = {child: self._evaluate(scope, child) for child in expr.children}
        formula, _, natural = rule(expr)
        present = truth(formula, lambda child: items[child].present)
        certain = required(formula) if not natural else set()
        args = [
            items[child].entry if child in certain else items[child].value
            for child in expr.children
        ]
        if isinstance(expr, Present):
            return self._item(expr, present, present)
        if isinstance(expr, Gate):
            body = items[expr.body].entry if has_gaps(expr.body) else args[1]
            return self._item(expr, body, present & numbers.truth(args[0]), natural=False)
        assert isinstance(expr, Call)
        result = apply(expr.op, dtype, *args)
        if (
            expr.op.left_only
            and natural
            and all(has_gaps(a) and equals(fill(a), 0) for a in expr.args)
        ):
            strong = ~items[expr.args[0]].present & items[expr.args[1]].present
            result = choose(strong, numbers.constant(dtype, 0), result)
        return self._item(expr, result, present, natural)

    def _loaded(self, scope: Scope, source: Access | Beside, at: Value, present: Value) -> Item:
        mask = present & scope.readable if scope.vector in source.free else present
        panel = scope.panels.get(source) if isinstance(source, Access) else None
        values = self.phase.values(source) if panel is None else panel
        loaded = numbers.read(values, source.dtype, at, mask)
        return self._item(source, loaded, present, natural=is_zero(source.gap))

    def _item(self, expr: Expr, entry: Number, present: Value, natural: bool = True) -> Item:
        entry, present = numbers.named(self.code, "value", entry), self.code.let("present", present)
        gap = fill(expr)
        if natural or gap is None or is_const(present, True):
            return Item(entry, present, entry)
        return Item(choose(present, entry, self.constant(gap)), present, entry)


def _fetch(phase: Phase, fetch: Fetch, scope: Scope) -> None:
    code, rows, picks = phase.code, fetch.rows, fetch.picks
    last = phase.volume(picks, 0, picks.sparse_depth - 1 if picks.sparse_depth else None) - 1
    later = least(scope.place(picks).parent.start + fetch.ahead, last)
    size = phase.volume(rows, 1) * rows.dtype.itemsize
    row = code.let(
        "row", cast(phase.values(rows), BYTES) + index(phase.values(picks)[later]) * size
    )
    # A row seldom starts a cache line, so its last byte lies in one more.
    length = code.let("length", least(size, _MOST_FETCHED))
    with code.loop("line", 0, length, _LINE, unrolled=True) as offset:
        code.prefetch(row + offset)
    code.prefetch(row + (length - 1))
