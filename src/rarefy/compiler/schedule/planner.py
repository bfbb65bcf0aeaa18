"""Weighs one fused nest against computing parts of it first, into temporaries."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rarefy.base.dtypes import INT32, INT64
from rarefy.compiler.algebra.default_format import sparse_accesses, sparse_levels
from rarefy.compiler.algebra.expr import (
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
from rarefy.compiler.algebra.extremes import selects
from rarefy.compiler.algebra.operators import OR
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.recurrences import Recurrence
from rarefy.compiler.algebra.reductions import fold as make_fold
from rarefy.compiler.algebra.reductions import presence
from rarefy.compiler.algebra.support import fill, has_gaps, leaves, required, rule, support
from rarefy.compiler.rewrite.blocks import without_unit_loops
from rarefy.compiler.rewrite.products import eliminations, flattened, weights
from rarefy.compiler.schedule.copies import CopyPlanner
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.landings import by_known_places
from rarefy.compiler.schedule.ordering import Effort, Setting
from rarefy.compiler.schedule.patches import accumulated, patched
from rarefy.compiler.schedule.routes import NARROW_BEAM, WIDE_BEAM, Route, cheapest
from rarefy.compiler.schedule.splitting import next_part
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.schedule.sweeps import plan_sweeps
from rarefy.compiler.schedule.tree import Assemble, Epilogue, Workspace
from rarefy.formats.levels import family, sparse_depth

_MOST_PARTS = 10  # that are tried as the next temporary
_MOST_PAIRED = 4  # operands; with more, the temporaries and their kernels add up


class Planner:
    def __init__(self, estimates: Estimates, options: Options, share: float) -> None:
        self.estimates, self.options, self.target = estimates, options, options.target
        self._names = (f"w{n}" for n in itertools.count())
        self._temporaries: dict[tuple[Expr, bool], tuple[tuple[Route, Expr], float]] = {}
        self._effort = Effort(self.target, share)
        self._copying = CopyPlanner(estimates, options, self.fresh, self._effort).plan

    def allow(self, effort: float) -> None:
        self._effort.left = effort

    def plan(self, assignment: Assignment) -> Route:
        if isinstance(assignment.body, Recurrence):
            setting = Setting(self.estimates, self.options, WIDE_BEAM, self._effort, {})
            return plan_sweeps(assignment, setting, self.plan, self.fresh)
        target, body = without_unit_loops(assignment)
        plain = Assignment(target, flattened(body) if self.options.reassociate else body)
        positions, fixed = INT64 if self.options.wide else INT32, self.estimates.fixed
        route = (
            by_known_places(plain, fixed, positions, self.plan, self.fresh)
            or self._selected(plain)
            or _drained(self._best(plain))
        )
        self._record(assignment.target, route)
        return route

    def fresh(self) -> str:
        return next(self._names)

    def _record(self, target: Access, route: Route) -> None:
        last = route.steps[-1]
        self.estimates.made(last.nest, last.entries)
        self.estimates.record(target, last.entries)  # which may have blocks, unlike the nest's
        if self.estimates.share(last.source.body) < 1:
            self.estimates.fixed.add(target.tensor)

    def _selected(self, assignment: Assignment) -> Route | None:
        """For `topk(f(sum(...)))`: `f` is applied as each row is drained, so no more is held."""
        target, body = assignment
        folds = outer_folds(body)
        whole = [fold for fold in folds if fold.free == target.free and fold.dtype == body.dtype]
        if not selects(target) or len(whole) != 1 or body in whole:
            return None
        others = [fold for fold in folds if fold not in whole]
        reads = (node for node in walk(body, folds.__contains__) if isinstance(node, Access))
        blocked = any(axis.level.block for access in reads for axis in access.axes)
        if blocked or whole[0] not in required(support(body, folds)):
            return None
        before = Route()
        for fold in others:
            first, stand_in = self._temporary(fold, has_gaps(fold))
            before = before.then(first.because("this reduction is needed for many entries"))
            body = replaced(body, {fold: stand_in, whole[0]: whole[0]})
        *steps, last = self._best(Assignment(target, whole[0])).steps
        indices = tuple(axis.subscript.bare for axis in target.axes)
        nest = replace(last.nest, epilogue=Epilogue(indices, whole[0], body))
        return before.then(Route((*steps, last._replace(source=assignment, nest=nest))))

    def _direct(self, assignment: Assignment, width: int, ceiling: float) -> Route:
        """With no temporaries but copies of operands."""
        old, plan = (
            self.estimates.replaces.get(assignment.target.tensor),
            partial(self._copying, width=width),
        )
        adds = None
        if old and self.options.reassociate:  # first, as little is at stake after it
            adds = accumulated(assignment, old, plan, self.estimates)
        route = self._copying(assignment, width, min(ceiling, adds.price) if adds else ceiling)
        if route.price < 3 * self.target.step:
            return route
        patch = patched(assignment, old, self.fresh(), plan, self.target)
        return cheapest(route, *filter(None, (patch, adds)))

    def _best(self, assignment: Assignment, ceiling: float = math.inf) -> Route:
        """The parts that are too many to weigh, and then the best plan for what is left.

        A plan that costs more than `ceiling` will be dropped, so it need not be the best.
        """
        (target, body), route = assignment, Route()
        factoring = self.options.reassociate and not self.options.order
        while found := next_part(body, self.estimates, factoring):
            part, whole, reason = found
            first, stand_in = self._temporary(part, _keeps_gaps(target, whole, part))
            route, body = route.then(first.because(reason)), replaced(whole, {part: stand_in})
        return route.then(self._weighed(Assignment(target, body), ceiling))

    def _weighed(self, assignment: Assignment, ceiling: float) -> Route:
        """One nest, or the best temporary followed by the best plan for what is left."""
        since, direct = self._effort.left, self._direct(assignment, WIDE_BEAM, ceiling)
        ceiling = min(ceiling, to_beat := direct.price * self.target.unfused)
        options: list[tuple[float, Route, Assignment]] = []
        # Another step cannot pay for itself in a brief job.
        parts = self._parts(assignment) if direct.price > 3 * self.target.step else ()
        for part, whole, reason in itertools.islice(parts, _MOST_PARTS):
            if options and self._effort.spent(since, min(option[0] for option in options)):
                break
            first, stand_in = self._temporary(
                part, _keeps_gaps(assignment.target, whole, part), ceiling
            )
            if first.price < ceiling:
                rest = Assignment(assignment.target, replaced(whole, {part: stand_in}))
                promise = first.price + self._direct(rest, NARROW_BEAM, math.inf).price
                options.append((promise, first.because(reason), rest))
        if not options:
            return direct
        promise, first, rest = min(options, key=lambda option: option[0])
        # Two reductions can be slow for the same reason, and then neither alone shows a gain.
        if promise >= to_beat and not outer_folds(rest.body):
            return direct
        split = first.then(self._best(rest, ceiling - first.price))
        return split if split.price < to_beat else direct

    def _parts(self, assignment: Assignment) -> Iterator[tuple[Expr, Expr, str]]:
        """Subexpressions that might be computed first, each with the whole that holds it."""
        target, body = assignment
        inner = body.body if isinstance(body, Fold) else body
        for fold in outer_folds(inner)[: _MOST_PARTS // 2]:
            yield fold, body, "this reduction costs more inside the next step's loops"
        if isinstance(body, Fold) and self.options.reassociate and not self.options.order:
            for fold, whole in eliminations(body):
                yield fold, whole, "the product is factored, so that this part is summed only once"
            for part, whole in weights(body):
                yield part, whole, "these factors are computed once for each entry of their mask"
        stored = [index for axis in target.axes for index in axis.subscript.indices]
        transposable = target.sparse_depth != 1 and not self.options.order and not selects(target)
        if isinstance(body, Fold) and transposable and _natural_order(body) != stored:
            yield body, body, "the result is computed in the operands' order, then transposed"
        if 2 < len(sparse_accesses(body)) <= _MOST_PAIRED and not outer_folds(body):
            for node in walk(body):
                pair = sparse_accesses(node) if isinstance(node, Call) else []
                if len(pair) == 2 and all(access.free == body.free for access in pair):
                    yield node, body, "merging two at a time is quicker than merging all at once"
        for node in walk(inner, lambda node: isinstance(node, Fold)):
            costly = isinstance(node, Call) and node.op.heavy and fill(node) is None
            if costly and frozenset() < node.free < inner.free:
                yield node, body, "this function is costly, and each of its values is used often"

    def _temporary(
        self, part: Expr, keeps_gaps: bool, ceiling: float = math.inf
    ) -> tuple[Route, Expr]:
        found, before = self._temporaries.get((part, keeps_gaps), (None, 0))
        if found is None or (found[0].price >= before and ceiling > before):
            found = self._new_temporary(part, keeps_gaps, ceiling)
            self._temporaries[part, keeps_gaps] = found, ceiling
        return found

    def _new_temporary(self, part: Expr, keeps_gaps: bool, ceiling: float) -> tuple[Route, Expr]:
        indices, carriers = _natural_order(part), sparse_accesses(part)
        gap = fill(part) or constant(part.dtype, 0)
        dims = list(range(len(indices)))
        levels = sparse_levels(carriers, indices, dims)
        depth = sum(not level.kind.full for level in levels)
        work = sum(self.estimates.entries(access) for access in carriers)
        small = (
            depth == 1
            and not levels[0].kind.full
            and self.target.affordable(self.estimates.extent(indices[0]), 2 * work)
        )
        # A sparse vector among the factors makes the result sparse too, and its pattern useful.
        if small and not any(len(access.axes) == 1 for access in carriers):
            levels = family("dense", dims)
        sparse = sparse_depth(levels)
        if keeps_gaps and sparse and _splits_blocks(part, set(indices[sparse:])):
            levels = family("csf", dims)
        target = whole_access(self.fresh(), levels, indices, gap)
        route = self._best(Assignment(target, part), ceiling)
        self._record(target, route)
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


def _drained(route: Route) -> Route:
    """A last step that only sifts a product's entries is done as they leave their workspace."""
    if len(route.steps) < 2:
        return route
    *before, product, sifting = route.steps
    (made, fold), (target, body), sink = product.source, sifting.source, product.nest.sink
    if not isinstance(fold, Fold) or not isinstance(sink, Assemble) or outer_folds(body):
        return route
    if sifting.nest.sink != Assemble(len(target.axes), Workspace.NONE) or sifting.nest.limits:
        return route
    alike = (
        replace(product.nest.target, tensor=target.tensor, gap=target.gap) == sifting.nest.target
    )
    if not alike or not target.whole or set(accesses(body)) != {made}:
        return route
    if sink.workspace is Workspace.NONE or made not in required(support(body)):
        return route
    indices = tuple(axis.subscript.bare for axis in target.axes)
    epilogue = Epilogue(indices, fold, replaced(body, {made: fold}))
    nest = replace(product.nest, target=sifting.nest.target, epilogue=epilogue)
    return Route((*before, product._replace(source=sifting.source, nest=nest, reason="")))


def _natural_order(expr: Expr) -> list[Index]:
    """The free indices, those that lead in sparse operands' storage first."""
    ranks: dict[Index, tuple[int, int]] = {}
    for access in accesses(expr):
        for depth, loops in enumerate(access.loops):
            rank = (0, depth) if depth < access.sparse_depth else (1, depth - len(access.axes))
            for index in sorted(loops & expr.free):
                ranks[index] = min(ranks.get(index, rank), rank)
    return sorted([*ranks, *sorted(expr.free - set(ranks))], key=lambda i: ranks.get(i, (1, -99)))


def _splits_blocks(part: Expr, dense: set[Index]) -> bool:
    """True if a range check or a gate can leave gaps in a dense block, which holds none."""
    for leaf in leaves(support(part)):
        if isinstance(leaf, Access):
            deciding = (
                s
                for s, a in zip(leaf.loops, leaf.axes, strict=True)
                if a.checked and a.level.kind.full
            )
            if any(not loops.isdisjoint(dense) for loops in deciding):
                return True
        elif isinstance(leaf, Gate) and not leaf.condition.free.isdisjoint(dense):
            return True
    return False


def _keeps_gaps(target: Access, whole: Expr, part: Expr) -> bool:
    return has_gaps(part) and (bool(target.sparse_depth) or _gaps_matter(whole, part))


def _gaps_matter(whole: Expr, part: Expr) -> bool:
    """False if only plain operators lie above `part`, which treat a gap as its fill value."""
    if whole == part:
        return False
    holders = [child for child in whole.children if any(node == part for node in walk(child))]
    plain = isinstance(whole, Call) and rule(whole).natural and not whole.op.left_only
    return not plain or any(_gaps_matter(child, part) for child in holders)
