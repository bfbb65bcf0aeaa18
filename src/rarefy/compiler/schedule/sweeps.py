"""Plans loops that run in order. Their own order is given, so only what they hold is searched."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Call,
    Expr,
    Fold,
    Index,
    accesses,
    replaced,
    rewrite,
    uncast,
)
from rarefy.compiler.algebra.problem import whole_access
from rarefy.compiler.algebra.recurrences import Part, Recurrence, State, Store, Sweep
from rarefy.compiler.algebra.support import has_gaps
from rarefy.compiler.rewrite.products import flattened
from rarefy.compiler.schedule import layouts
from rarefy.compiler.schedule.nesting import grown
from rarefy.compiler.schedule.nests import Candidate, arranged
from rarefy.compiler.schedule.ordering import Goal, Order, Search, Setting
from rarefy.compiler.schedule.pipelines import pipeline_of
from rarefy.compiler.schedule.pricing import price
from rarefy.compiler.schedule.routes import Route
from rarefy.compiler.schedule.tree import (
    InOrder,
    Loop,
    Nest,
    Ordered,
    Parallel,
    Place,
    Reused,
    Serial,
    Table,
)
from rarefy.formats.kinds import INDEXED
from rarefy.formats.levels import family


def plan_sweeps(
    assignment: Assignment,
    setting: Setting,
    plan: Callable[[Assignment], Route],
    fresh: Callable[[], str],
) -> Route:
    """Copies of the operands that the loops could not walk as they are, and then the loops."""
    target, body = assignment
    assert isinstance(body, Recurrence)
    setting.estimates.inherit(body.states)
    copies = _Copies({state.tensor.tensor for state in body.states}, setting, plan, fresh)
    body = replace(body, body=tuple(copies.part(part, ()) for part in body.body))
    options, estimates, route = setting.options, setting.estimates, copies.route
    vector_bytes = options.target.vector_bytes if options.vector_width != 1 else 0

    def step(source: Assignment, sink: InOrder, reason: str = "") -> Route:
        nest = Nest(*source, sink, None, vector_bytes, options.reassociate)
        cost, entries = price(nest, setting), estimates.entries(source.target)
        return Route((Candidate(source, nest, cost.time, cost.work, Order(), entries, reason),))

    tree = [_Planner(copies.states, setting).part(part, Order()) for part in body.body]
    for n, part in enumerate(tree):
        if not isinstance(part, Ordered) or options.target.threads == 1 or not estimates.fixed:
            continue
        pipeline = pipeline_of(part, estimates.fixed, fresh(), options.target)
        work = step(assignment, InOrder(body.states, (part,))).steps[0].work
        if (
            pipeline
            and work >= options.target.pipeline_from
            and estimates.extent(pipeline.index) < 2**31
        ):
            estimates.inherit(states := (State(pipeline.table, None),))
            source, reason = Assignment(pipeline.table, pipeline.pattern), "which trips can overlap"
            route = route.then(step(source, InOrder(states, (), inspects=pipeline), reason))
            tree[n] = replace(part, pipeline=pipeline)
    return route.then(step(Assignment(target, body), InOrder(body.states, tuple(tree))))


class _Copies:
    """Each read gets levels in the order of the loops around it. A state's are already chosen."""

    def __init__(
        self,
        states: set[str],
        setting: Setting,
        plan: Callable[[Assignment], Route],
        fresh: Callable[[], str],
    ) -> None:
        self.states, self.estimates, self.plan, self.fresh = states, setting.estimates, plan, fresh
        self.route = Route()
        self.names: dict[tuple[str, layouts.Permutation], str] = {}
        self.readers: dict[Expr, Expr] = {}

    def part(self, part: Part, outer: tuple[Index, ...]) -> Part:
        if isinstance(part, Sweep):
            body = tuple(self.part(inner, (*outer, part.index)) for inner in part.body)
            return replace(part, body=body, wanted=self._moved(part.wanted))
        # A sum that is added in may run its loops in any order, as the operands suit.
        own = () if _adds_a_sum(part) else part.indices
        if len(outer) == 1:
            part = replace(part, value=rewrite(part.value, partial(self._pivoted, outer[0])))
        moving = (a for a in accesses(part.value) if not a.free.isdisjoint(outer))
        walked = {i for a in moving for loops in a.loops[: a.sparse_depth] for i in loops}
        for access in accesses(part.value):
            if access.tensor not in self.states and not access.children:
                self._arrange(access, outer, own, walked)
        return replace(part, value=self._moved(part.value))

    def _pivoted(self, index: Index, node: Expr) -> Expr:
        """A bound divisor such as `A[i,i]` is looked up once, and not in every sweep."""
        match node:
            case Call(op=op, args=(top, divisor)) if op.name == "divide":
                if not isinstance(pivot := uncast(divisor), Access):
                    return node
                bound = pivot.tensor in self.estimates.fixed
                searched = bound and pivot.sparse_depth and pivot.axes[0].level.kind.full
                alone = all(loops == {index} for loops in pivot.loops) and not pivot.children
                if searched and alone and not has_gaps(top):
                    kept = whole_access(self.fresh(), family("dense", [0]), [index], pivot.gap)
                    made = self.plan(Assignment(kept, pivot)).because("a divisor for each trip")
                    self.estimates.inherit((State(kept, None),))
                    self.route = self.route.then(made)
                    return node.with_children((top, replaced(divisor, {pivot: kept})))
        return node

    def _moved(self, expr: Expr) -> Expr:
        return rewrite(expr, lambda node: self.readers.get(node, node))

    def _arrange(
        self, access: Access, outer: tuple[Index, ...], own: tuple[Index, ...], walked: set[Index]
    ) -> None:
        """`walked` are the indices that each trip finds in a sparse segment of its own."""

        def bound_at(depth: int) -> int:
            late = (
                outer.index(i) if i in outer else len(outer) + (i not in own)
                for i in access.loops[depth]
            )
            return max(late, default=-1)

        plain = tuple(range(len(access.axes)))
        blocked, sparse = any(axis.level.block for axis in access.axes), access.sparse_depth
        if blocked:
            order = tuple(sorted(layouts.unblocked_order(access), key=bound_at))
        else:
            order = (*sorted(plain[:sparse], key=bound_at), *plain[sparse:])
        picks = sparse and access.axes[-1].level.kind == INDEXED and access.free.isdisjoint(outer)
        if (
            picks
            and access.loops[-1] <= walked
            and walked.isdisjoint(access.free - access.loops[-1])
        ):
            order = plain[-1], *plain[:-1]  # for `A[t, p[j]]`, from each entry back to its `j`
        # A list of coordinates would be searched for the start of each row.
        if order == plain and not (sparse and access.repeats(0)):
            return
        known = (access.tensor, order) in self.names
        name = self.names.setdefault((access.tensor, order), self.fresh())
        copy, self.readers[access] = layouts.relaid(access, order, name, self.estimates)
        if not known:
            made = self.plan(copy).because("a copy, because its storage does not suit the loops")
            self.estimates.record(copy.target, self.estimates.entries(access))
            self.route = self.route.then(made)


class _Planner:
    def __init__(self, states: set[str], setting: Setting) -> None:
        self.states, self.setting, self.options = states, setting, setting.options

    def part(self, part: Part, outer: Order) -> Ordered | Nest:
        if isinstance(part, Store):
            return self._store(part, outer)
        # Like a loop that is cut into chunks, it may run over only a part of its extent.
        stand_in = Access(part.wanted.dtype, "", (), part.wanted)
        root = self._root(stand_in, part.wanted, outer)
        wishes = Loop(part.index, polls=True), Loop(part.index, run=Parallel())
        (loop,) = grown(root, self.setting.target, *wishes, order=[part.index]).inner
        trips = self.setting.model(part.wanted).loop(frozenset(outer.indices), part.index).trips
        inside = Order((*outer.indices, part.index), (outer.counts[-1] * trips,))
        return Ordered(
            loop, part.bounds, part.wanted, tuple(self.part(p, inside) for p in part.body)
        )

    def _store(self, store: Store, outer: Order) -> Nest:
        target, indices, op = store.target, store.indices, None
        body = flattened(store.value) if self.options.reassociate else store.value
        if _adds_a_sum(replace(store, value=body)):
            assert isinstance(body, Fold)
            op, indices, body = body.op, indices + body.indices, body.body

        def looped(order: Order) -> int:
            return max(
                (n + 1 for n, i in enumerate(order.indices) if i in store.indices), default=0
            )

        def cost(order: Order) -> float:
            return order.cost + order.counts[looped(order)] * self.setting.target.write

        order = Search(
            self.setting, body, indices, Goal(target, None, lambda _: None, cost), outer
        ).best()
        own = order.indices[: looped(order)]
        body, wishes = arranged(target, body, op, order, own, self.options)
        root = replace(self._root(target, body, outer), combine=store.combine)
        safe = [self._safe(wish, store) for wish in wishes]
        return grown(root, self.setting.target, *safe, order=own)

    def _safe(self, wish: Loop, store: Store) -> Loop:
        """A table would keep old values. Lanes could collide, or write at a gap or out of range."""
        if isinstance(wish.find, Table) and wish.find.levels[1].tensor in self.states:
            wish = Loop(wish.index, run=wish.run)
        target = store.target
        moves = any(wish.index in loops for loops in target.loops[: target.sparse_depth])
        moves |= any(
            a.checked and wish.index in loops
            for a, loops in zip(target.axes, target.loops, strict=True)
        )
        moves |= any(wish.index in part.free for part in target.children)
        moves |= wish.index not in target.free
        return replace(wish, run=Serial()) if wish.index in store.indices and moves else wish

    def _root(self, target: Access, body: Expr, outer: Order) -> Nest:
        options, sink = self.options, Place(memory=Reused(target.tensor))
        vector_bytes = options.target.vector_bytes if options.vector_width != 1 else 0
        return Nest(
            target, body, sink, None, vector_bytes, options.reassociate, outer=outer.indices
        )


def _adds_a_sum(store: Store) -> bool:
    """True if each term of the value can be combined with the target as it comes."""
    value, tensor = store.value, store.target.tensor
    alone = not any(access.tensor == tensor for access in accesses(value))
    return isinstance(value, Fold) and value.op is store.combine and alone
