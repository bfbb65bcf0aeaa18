"""Turns assignments into steps: it weighs fused nests against transposes and temporaries."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rarefy.algebra.default_format import sparse_accesses, sparse_levels
from rarefy.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Gate,
    Index,
    accesses,
    constant,
    outer_folds,
    replaced,
    walk,
)
from rarefy.algebra.operators import OR
from rarefy.algebra.problem import whole_access
from rarefy.algebra.reductions import fold as make_fold
from rarefy.algebra.reductions import presence
from rarefy.algebra.support import fill, has_gaps, rule
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON, Kind
from rarefy.formats.levels import family
from rarefy.plan import layouts, vectors
from rarefy.plan.blocks import choose_blocks, split_blocks, without_unit_loops
from rarefy.plan.estimates import Estimates, affordable
from rarefy.plan.nests import Candidate, plan_nest
from rarefy.plan.ordering import Setting
from rarefy.plan.products import eliminations, flattened
from rarefy.plan.steps import Assemble, Bucket, Limit, Options, Workspace

_STEP = 2000.0  # cycles to start one more kernel, so that small problems stay in one
_WIDE_BEAM, _NARROW_BEAM = 24, 4
_MOST_PARTS = 10  # that are tried as the next temporary
_MARGIN = 0.7  # estimates are rough, so a plan with more steps must promise to be clearly better


class Stage(NamedTuple):
    candidate: Candidate
    reason: str = ""


class Route(NamedTuple):
    """One way to compute an assignment. Its last stage writes the target."""

    stages: tuple[Stage, ...] = ()

    @property
    def price(self) -> float:
        return sum(stage.candidate.price + _STEP for stage in self.stages)

    def then(self, other: Route) -> Route:
        return Route(self.stages + other.stages)

    def because(self, reason: str) -> Route:
        return Route((*self.stages[:-1], self.stages[-1]._replace(reason=reason)))


def _cheapest(*routes: Route) -> Route:
    return min(routes, key=lambda route: route.price)


class Planner:
    def __init__(self, estimates: Estimates, options: Options) -> None:
        self.estimates, self.options = estimates, options
        self._names = (f"w{n}" for n in itertools.count())
        self._temporaries: dict[tuple[Expr, bool], tuple[Route, Expr]] = {}
        self._copies: dict[tuple[Access, layouts.Permutation], tuple[Route, Access]] = {}

    def plan(self, assignment: Assignment) -> Route:
        target, body = without_unit_loops(assignment)
        route = self._best(
            Assignment(target, flattened(body) if self.options.reassociate else body)
        )
        self.estimates.record(assignment.target, route.stages[-1].candidate.entries)
        return route

    def fresh(self) -> str:
        return next(self._names)

    def _best(self, assignment: Assignment) -> Route:
        """One nest, or the best temporary followed by the best plan for what is left."""
        direct = self._direct(assignment, _WIDE_BEAM)
        options = []
        # Another step cannot pay for itself in a brief job.
        parts = self._parts(assignment) if direct.price > 3 * _STEP else ()
        for part, whole, reason in itertools.islice(parts, _MOST_PARTS):
            keeps_gaps = has_gaps(part) and (
                bool(assignment.target.sparse_depth) or _gaps_matter(whole, part)
            )
            first, stand_in = self._temporary(part, keeps_gaps)
            if first.price < direct.price:
                rest = Assignment(assignment.target, replaced(whole, {part: stand_in}))
                promise = first.price + self._direct(rest, _NARROW_BEAM).price
                options.append((promise, first.because(reason), rest))
        if not options:
            return direct
        promise, first, rest = min(options, key=lambda option: option[0])
        # Two reductions can be slow for the same reason, and then neither alone shows a gain.
        if promise >= direct.price and not outer_folds(rest.body):
            return direct
        return _cheapest(direct, first.then(self._best(rest)))

    def _parts(self, assignment: Assignment) -> Iterator[tuple[Expr, Expr, str]]:
        """Subexpressions that might be computed first, each with the whole that holds it."""
        target, body = assignment
        inner = body.body if isinstance(body, Fold) else body
        for fold in outer_folds(inner)[: _MOST_PARTS // 2]:
            yield (
                fold,
                body,
                "a temporary is cheaper than this reduction inside the next step's loops",
            )
        if isinstance(body, Fold) and self.options.reassociate and not self.options.order:
            for fold, whole in eliminations(body):
                yield fold, whole, "the product is factored, so that this part is summed only once"
        stored = [index for axis in target.axes for index in axis.subscript.indices]
        transposable = target.sparse_depth > 1 and not self.options.order
        if isinstance(body, Fold) and transposable and _natural_order(body) != stored:
            yield body, body, "the result is computed in the operands' order, then transposed"
        for node in walk(inner, lambda node: isinstance(node, Fold)):
            costly = isinstance(node, Call) and node.op.heavy and fill(node) is None
            if costly and frozenset() < node.free < inner.free:
                yield node, body, "this function is costly, and each of its values is used often"

    def _temporary(self, part: Expr, keeps_gaps: bool) -> tuple[Route, Expr]:
        if (part, keeps_gaps) not in self._temporaries:
            self._temporaries[part, keeps_gaps] = self._new_temporary(part, keeps_gaps)
        return self._temporaries[part, keeps_gaps]

    def _new_temporary(self, part: Expr, keeps_gaps: bool) -> tuple[Route, Expr]:
        indices, carriers = _natural_order(part), sparse_accesses(part)
        gap = fill(part) or constant(part.dtype, 0)
        dims = list(range(len(indices)))
        levels = sparse_levels(carriers, indices, dims)
        depth = sum(not level.kind.full for level in levels)
        work = sum(self.estimates.entries(access) for access in carriers)
        small = (
            depth == 1
            and not levels[0].kind.full
            and affordable(self.estimates.extent(indices[0]), 2 * work)
        )
        # A sparse vector among the factors makes the result sparse too, and its pattern useful.
        if small and not any(len(access.axes) == 1 for access in carriers):
            levels = family("dense", dims)
        target = whole_access(self.fresh(), levels, indices, gap)
        route = self._best(Assignment(target, part))
        self.estimates.record(target, route.stages[-1].candidate.entries)
        if target.sparse_depth or not keeps_gaps:
            return route, target
        # A dense array cannot say where its gaps are, so a second one does.
        there = (
            presence(part)
            if not isinstance(part, Fold)
            else make_fold(OR, part.indices, presence(part.body))
        )
        marking, marks = self._temporary(there, False)
        reason = "marks the gaps of a dense temporary, which stay strong zeros"
        return marking.because(reason).then(route), Gate(part.dtype, marks, target, gap)

    def _direct(self, assignment: Assignment, width: int) -> Route:
        """One nest, after whichever copies of operands pay for themselves."""
        before = Route()
        blocks, misfits = choose_blocks(assignment)
        for access in misfits:
            copy, reader = self._copy(access, layouts.unblocked_order(access))
            before = before.then(copy.because("its blocks do not fit these subscripts"))
            assignment = Assignment(assignment.target, replaced(assignment.body, {access: reader}))
        assignment, limits = split_blocks(assignment, blocks, self.estimates)
        target, body = assignment
        best = plain = self._nest(assignment, limits, width)
        if isinstance(body, Access) and body.raw:
            return before.then(best)
        for arrangement in layouts.arrangements(target, body):
            if (
                sum(10 * self.estimates.entries(a) + _STEP for a in arrangement)
                < _MARGIN * best.price
            ):
                copies, moved = self._transposed(
                    body, arrangement, "its storage does not suit the loops"
                )
                if copies.price < best.price:
                    rest = self._nest(Assignment(target, moved), limits, _NARROW_BEAM * 2)
                    best = min(
                        best,
                        copies.then(rest),
                        key=lambda r: r.price * (_MARGIN if r is plain else 1),
                    )
        return before.then(self._with_adjacent_lanes(best, limits))

    def _with_adjacent_lanes(self, route: Route, limits: tuple[Limit, ...]) -> Route:
        """Transpose dense operands that the innermost loops would read across their rows."""
        last = route.stages[-1].candidate
        target, body = last.source
        for index in sorted(
            target.free | {i for f in walk(body) if isinstance(f, Fold) for i in f.indices}
        ):
            across = {
                a: tuple(sorted(range(len(a.axes)), key=lambda n: index in a.loops[n]))
                for a in accesses(body)
                if not a.sparse_depth and index in a.free and index not in a.loops[-1]
                and 8 * self.estimates.entries(a) < last.work
            }  # fmt: skip
            if across and last.work > 50 * _STEP and vectors.can_vectorize(body, index):
                copies, moved = self._transposed(
                    body, across, "vectors need its elements side by side"
                )
                rest = self._nest(Assignment(target, moved), limits, _NARROW_BEAM * 2)
                if (
                    other := Route(route.stages[:-1]).then(copies).then(rest)
                ).price < _MARGIN * route.price:
                    return other
        return route

    def _transposed(
        self, body: Expr, orders: dict[Access, layouts.Permutation], reason: str
    ) -> tuple[Route, Expr]:
        copies, changes = Route(), {}
        for access, order in orders.items():
            copy, changes[access] = self._copy(access, order)
            kind = "an indexed" if order == tuple(sorted(order)) else "a transposed"
            copies = copies.then(copy.because(f"{kind} copy, because {reason}"))
        return copies, replaced(body, changes)

    def _copy(self, access: Access, order: layouts.Permutation) -> tuple[Route, Access]:
        if (access, order) not in self._copies:
            copy, reader = layouts.relaid(access, order, self.fresh(), self.estimates)
            free = Planner(self.estimates, self.options._replace(order=None))
            free._names = self._names
            assignment = without_unit_loops(copy)
            blocks, _ = choose_blocks(assignment)
            route = free._nest(*split_blocks(assignment, blocks, self.estimates), _NARROW_BEAM)
            self.estimates.record(copy.target, self.estimates.entries(access))
            self._copies[access, order] = route, reader
        return self._copies[access, order]

    def _nest(self, assignment: Assignment, limits: tuple[Limit, ...], width: int) -> Route:
        candidate = plan_nest(assignment, limits, Setting(self.estimates, self.options, width))
        route = Route((Stage(candidate),))
        return _cheapest(route, self._bucketed(candidate, limits) or route)

    def _bucketed(self, candidate: Candidate, limits: tuple[Limit, ...]) -> Route | None:
        """A counting sort on the first level, where the loops give entries in another order."""
        nest, (target, body) = candidate.nest, candidate.source
        sink, raw = nest.sink, isinstance(body, Access) and body.raw
        if (
            not isinstance(sink, Assemble)
            or sink.workspace is Workspace.NONE
            or any(target.loops[: sink.prefix])
        ):
            return None
        side = self.estimates.size(target.axes[0].size)
        if len(target.axes) < 2 or nest.lanes or not affordable(side, 2 * candidate.entries):
            return None
        if (nest.combine and not raw) or not target.loops[0]:
            return None
        kinds: list[Kind] = [DENSE, COMPRESSED, *[SINGLETON] * (len(target.axes) - 2)]
        rest = [index for axis in target.axes[1:] for index in axis.subscript.indices]
        in_order = not raw and [index for index in nest.order if index in rest] == rest
        if not in_order and not raw and target.sparse_depth < len(target.axes):
            return None  # sorting adds into zeros, which would wipe a block's fill
        final = in_order and [axis.level.kind for axis in target.axes] == kinds
        buckets = layouts.with_kinds(
            target, target.tensor if final else self.fresh(), target.axes, kinds
        )
        work = 2 * candidate.loops + 6 * candidate.entries + 2 * side
        placed = candidate._replace(
            nest=nest._replace(target=buckets, sink=Bucket(), combine=None), price=work, work=work
        )
        if final:
            return Route((Stage(placed),))
        self.estimates.record(buckets, candidate.entries)
        second = layouts.between(replace(buckets, raw=not in_order), target)
        finish = plan_nest(
            second, (), Setting(self.estimates, self.options._replace(order=None), _NARROW_BEAM)
        )
        return Route((Stage(placed, "groups the entries by their first coordinate"), Stage(finish)))


def _natural_order(expr: Expr) -> list[Index]:
    """The free indices, those that lead in sparse operands' storage first."""
    ranks: dict[Index, tuple[int, int]] = {}
    for access in accesses(expr):
        for depth, loops in enumerate(access.loops):
            rank = (0, depth) if depth < access.sparse_depth else (1, depth - len(access.axes))
            for index in sorted(loops & expr.free):
                ranks[index] = min(ranks.get(index, rank), rank)
    return sorted([*ranks, *sorted(expr.free - set(ranks))], key=lambda i: ranks.get(i, (1, -99)))


def _gaps_matter(whole: Expr, part: Expr) -> bool:
    """False if only plain operators lie above `part`, which treat a gap as its fill value."""
    if whole == part:
        return False
    holders = [child for child in whole.children if any(node == part for node in walk(child))]
    plain = isinstance(whole, Call) and rule(whole).natural and not whole.op.left_only
    return not plain or any(_gaps_matter(child, part) for child in holders)
