"""Plans an assignment as one nest, after whichever copies of operands pay for themselves."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import itemgetter

from rarefy.compiler.algebra.expr import Access, Assignment, Expr, Fold, accesses, replaced, walk
from rarefy.compiler.algebra.support import fill
from rarefy.compiler.rewrite.blocks import Limit, choose_blocks, split_blocks, without_unit_loops
from rarefy.compiler.schedule import layouts, vectors
from rarefy.compiler.schedule.counting_sort import bucketed
from rarefy.compiler.schedule.estimates import Estimates
from rarefy.compiler.schedule.layouts import Arrangement, Permutation
from rarefy.compiler.schedule.nests import plan_nest
from rarefy.compiler.schedule.ordering import Effort, Setting
from rarefy.compiler.schedule.routes import NARROW_BEAM, Route, cheapest
from rarefy.compiler.schedule.steps import Options

_WEIGHED = 8  # arrangements; of more, only those that look best are searched
_PROMISING, _HINTS = 3, 2


class CopyPlanner:
    def __init__(
        self, estimates: Estimates, options: Options, fresh: Callable[[], str], effort: Effort
    ) -> None:
        self.estimates, self.target, self.fresh = estimates, options.target, fresh
        self._setting = Setting(estimates, options, 2 * NARROW_BEAM, effort, {})
        # The user's loop order names the statement's indices, and not a copy's.
        self._for_copies = Setting(
            estimates, options._replace(order=None), NARROW_BEAM, Effort(self.target), {}
        )
        self._layouts: dict[tuple[Access, Permutation], tuple[Assignment, Access]] = {}
        self._copies: dict[Assignment, Route] = {}

    def plan(self, assignment: Assignment, width: int, ceiling: float = math.inf) -> Route:
        """A plan that costs more than `ceiling` is of no use, so it need not be the best."""
        before, effort = Route(), self._setting.effort
        since = effort.left
        blocks, misfits = choose_blocks(assignment)
        for access in misfits:
            copy, reader = self._copy(access, layouts.unblocked_order(access))
            before = before.then(copy.because("its blocks do not fit these subscripts"))
            assignment = Assignment(assignment.target, replaced(assignment.body, {access: reader}))
        (target, body), limits = split_blocks(assignment, blocks, self.estimates.divides)
        setting = self._setting._replace(stake=ceiling)
        best = self._nest(Assignment(target, body), limits, setting._replace(width=width))
        if isinstance(body, Access) and body.raw:
            return before.then(best)
        to_beat = min(self.target.margin * best.price, ceiling)
        trifling = best.price < self.target.trifling_job and effort.spent(since, best.price)
        # No copy makes a dense result quicker to write.
        written = self.estimates.volume(axis.size for axis in target.axes) * (fill(body) is None)
        futile = (
            not target.sparse_depth and written * self.target.clear / self.target.threads > to_beat
        )
        options = [] if trifling or futile else layouts.arrangements(target, body)
        options = [option for option in options if self._least_cost(*option.copies) < to_beat]
        if len(options) > _WEIGHED:
            options = self._promising(options, Assignment(target, body), limits, to_beat)
        for tried, (orders, _) in enumerate(options):
            if tried > 1 and effort.spent(since, min(best.price, ceiling)):
                break
            if self._least_cost(*orders) < to_beat:
                copies, moved = self._relaid(body, orders, "its storage does not suit the loops")
                if copies.price >= to_beat:
                    continue
                rest = setting._replace(stake=to_beat)
                other = copies.then(self._nest(Assignment(target, moved), limits, rest))
                if other.price < to_beat:
                    best, to_beat = other, other.price
        hopeless = best.price > ceiling * self.target.vector_bytes
        return before.then(best if hopeless else self._with_adjacent_lanes(best, limits))

    def _promising(
        self, options: list[Arrangement], whole: Assignment, limits: tuple[Limit, ...], price: float
    ) -> list[Arrangement]:
        """The few that look best, of as many as are worth a look. The cheapest copies go first."""
        since, looks = self._setting.effort.left, list[tuple[float, Arrangement]]()
        for option in sorted(options, key=lambda option: self._least_cost(*option.copies)):
            if self._least_cost(*option.copies) > price:
                break
            looks.append((self._first_look(whole, limits, option), option))
            price = min(price, looks[-1][0])
            if len(looks) >= _PROMISING and self._setting.effort.spent(since, price):
                break
        return [option for _, option in sorted(looks, key=itemgetter(0))[:_PROMISING]]

    def _first_look(
        self, whole: Assignment, limits: tuple[Limit, ...], option: Arrangement
    ) -> float:
        """The price with no search: in a loop order that the copies were chosen for."""
        readers = {a: self._layout(a, order)[1] for a, order in option.copies.items()}
        moved = Assignment(whole.target, replaced(whole.body, readers))
        settings = (self._setting._replace(width=0, hint=hint) for hint in option.suits[:_HINTS])
        least = min(plan_nest(moved, limits, setting).price for setting in settings)
        return least + self._least_cost(*option.copies)

    def _least_cost(self, *copied: Access) -> float:
        """A copy takes at least one pass, and more for each sparse level past a matrix's two."""
        estimates, target = self.estimates, self.target
        each = target.copy / target.shared(target.threads)
        return sum(
            (each * max(a.sparse_depth - 1.5, 1) * estimates.entries(a) + target.step)
            * estimates.share(a)
            for a in copied
        )

    def _with_adjacent_lanes(self, route: Route, limits: tuple[Limit, ...]) -> Route:
        """Transpose dense operands that the innermost loops would read across their rows."""
        *earlier, last = route.steps
        target, body = last.source
        reused = [
            a for a in accesses(body) if not a.sparse_depth and self._least_cost(a) < last.work
        ]
        indices = target.free.union(*(f.indices for f in walk(body) if isinstance(f, Fold)))
        for index in sorted(indices) if last.work > 50 * self.target.step else ():
            across = {
                a: tuple(sorted(range(len(a.axes)), key=lambda n: index in a.loops[n]))
                for a in reused
                if index in a.free and index not in a.loops[-1]
            }
            if across and vectors.can_vectorize(body, index):
                copies, moved = self._relaid(body, across, "vectors need its elements side by side")
                rest = self._nest(Assignment(target, moved), limits, self._setting)
                if copies.then(rest).price < self.target.margin * last.price:
                    return Route(tuple(earlier)).then(copies).then(rest)
        return route

    def _relaid(
        self, body: Expr, orders: dict[Access, Permutation], reason: str
    ) -> tuple[Route, Expr]:
        copies, changes = Route(), {}
        for access, order in orders.items():
            copy, changes[access] = self._copy(access, order)
            kind = "an indexed" if order == tuple(sorted(order)) else "a transposed"
            copies = copies.then(copy.because(f"{kind} copy, because {reason}"))
        return copies, replaced(body, changes)

    def _layout(self, access: Access, order: Permutation) -> tuple[Assignment, Access]:
        if (access, order) not in self._layouts:
            copy, reader = layouts.relaid(access, order, self.fresh(), self.estimates)
            self._layouts[access, order] = copy, reader
            self.estimates.record(copy.target, self.estimates.entries(access))
            self.estimates.fixed.update([reader.tensor] * (self.estimates.share(access) < 1))
            if len(access.axes) == 2:
                self.estimates.copied(copy.target, access, transposed=order == (1, 0))
        return self._layouts[access, order]

    def _copy(self, access: Access, order: Permutation) -> tuple[Route, Access]:
        copy, reader = self._layout(access, order)
        if copy not in self._copies:
            assignment = without_unit_loops(copy)
            blocks, _ = choose_blocks(assignment)
            assignment, limits = split_blocks(assignment, blocks, self.estimates.divides)
            self._copies[copy] = self._nest(assignment, limits, self._for_copies)
        return self._copies[copy], reader

    def _nest(self, assignment: Assignment, limits: tuple[Limit, ...], setting: Setting) -> Route:
        candidate = plan_nest(assignment, limits, setting)
        route = Route((candidate,))
        return cheapest(route, bucketed(candidate, self.fresh(), self._for_copies) or route)
