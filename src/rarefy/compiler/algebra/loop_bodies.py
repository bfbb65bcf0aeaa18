"""Types the loops of one statement, and makes them a `Recurrence`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rarefy.base.dtypes import BOOL, DType
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import loop_states, syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context, Inlined, Stored
from rarefy.compiler.algebra.expr import (
    TRUE,
    Access,
    Assignment,
    Expr,
    Gate,
    Index,
    Present,
    Size,
    accesses,
    constant,
)
from rarefy.compiler.algebra.indexing import without_picks
from rarefy.compiler.algebra.loop_ranges import Rising, rising
from rarefy.compiler.algebra.loop_states import Site
from rarefy.compiler.algebra.operators import ADD
from rarefy.compiler.algebra.problem import Guess, whole_access
from rarefy.compiler.algebra.promotion import Typed, check_assignable
from rarefy.compiler.algebra.recurrences import (
    Bounds,
    Part,
    Recurrence,
    State,
    Store,
    Sweep,
)
from rarefy.compiler.algebra.reductions import as_condition, everywhere, fold
from rarefy.compiler.algebra.support import (
    EVERYWHERE,
    Formula,
    all_of,
    any_of,
    equals,
    fill,
    has_gaps,
    identity,
    interpret,
    support,
)
from rarefy.compiler.algebra.syntax import Apply, Ref, Write
from rarefy.compiler.algebra.translate import Translator, reduction_operator
from rarefy.formats.levels import Level, family


def add_loops(
    statement: syntax.Statement, later: syntax.Program, updated: list[str], context: Context
) -> None:
    """Afterward, each name that the loops write stands for what they have left in it."""
    assert isinstance(statement.body, syntax.InOrder)
    offsets, refuted = dict(context.offsets), context.refuted
    loops = [rising(loop, {}, {}, offsets) for loop in statement.body.loops]
    # A guard runs ahead of the loops, and could not vouch for what they write.
    context.offsets, context.refuted = offsets, frozenset(Guess)
    needed = {
        statement.name,
        *updated,
        *(read.name for s in later for read in syntax.reads(s.body)),
    }
    needed |= {s.name for s in later if s.update}
    builder = _Builder(list(loop_states.sites(loops, {}, offsets)), needed, context)
    body = (*builder.start, *builder.parts(loops, builder.reader.scope, {}))
    result = builder.states.pop(statement.name)
    states = (result, *builder.states.values())
    context.assignments.append(
        Assignment(result.tensor, Recurrence(result.tensor.dtype, states, body))
    )
    context.refuted = refuted


class _Builder:
    def __init__(self, sites: list[Site], needed: set[str], context: Context) -> None:
        self.context, self.sites, self.pending, self.needed = context, sites, iter(sites), needed
        self.reader = Translator(context, {}, {})
        self.states: dict[str, State] = {}
        self.start: list[Store] = []
        shapes = loop_states.new_shapes(sites, context)
        types = loop_states.new_types(sites, shapes, context)
        for name in dict.fromkeys(r.name for s in sites for r in syntax.reads(s.statement.body)):
            if isinstance(source := context.sources[name], Inlined) and source.shape:
                context.sources[name] = self.reader.computed(source, name)
        for site in sites:
            if (name := site.write.target.name) in shapes and name not in self.states:
                self._add_new(name, shapes[name], types[name])
            elif name not in self.states:
                self._add_copy(name, site)

    def parts(
        self, body: Sequence[Rising | Write], scope: dict[str, Index], sizes: dict[str, Size]
    ) -> Iterator[Part]:
        for part in body:
            if isinstance(part, Write):
                yield from self._stores(next(self.pending), scope, sizes)
                continue
            index = self.context.index(part.index, Size(self.context.number(part.extent)))
            inner = tuple(
                self.parts(
                    part.body, scope | {part.index: index}, sizes | {part.index: index.extent}
                )
            )
            self.reader.scope = scope
            start, stop = map(self.reader.subscript, (part.start, part.stop))
            bounds = Bounds(start, stop, part.step)
            private = {self.states[name].tensor.tensor for name in self._private(part)}
            effects = [sweep.wanted for sweep in inner if isinstance(sweep, Sweep)]
            stores = (store for store in inner if isinstance(store, Store))
            effects += [store.value for store in stores if store.target.tensor not in private]
            wanted = as_condition(any_of(map(_pattern, effects)))
            yield Sweep(index, bounds, wanted if has_gaps(wanted) else everywhere(TRUE), inner)

    def _private(self, loop: Rising) -> Iterator[str]:
        """Scalars that each trip sets before it reads them, and that nothing else reads."""
        inside = [site.write for site in loop_states.sites(loop.body, {}, {})]
        for name in self.states.keys() - self.needed:
            users = [s.write for s in self.sites if Ref(name) in syntax.reads(s.statement.body)]
            if not users or not all(any(user is write for write in inside) for user in users):
                continue
            first = users[0]
            sets = not first.update and Ref(name) not in syntax.reads(first.body)
            if sets and any(first is part for part in loop.body):
                yield name

    def _add_new(self, name: str, shape: tuple[int, ...], dtype: DType) -> None:
        number = self.context.promoter.fit(self.reader.read(Ref(name)), dtype)
        indices = self._indices(shape)
        tensor = self._add(
            name, family("dense", range(len(shape))), indices, shape, constant(dtype, 0)
        )
        self.states[name] = State(tensor, None)
        self.start.append(Store(tensor, indices, everywhere(number), None))

    def _add_copy(self, name: str, site: Site) -> None:
        source = self.context.sources[name]
        if isinstance(source, Inlined):
            source = self.reader.computed(source, name)
        indices, levels = self._indices(source.shape), loop_states.working_levels(source, site)
        old = whole_access(source.tensor, source.levels, indices, source.gap)
        if levels != source.levels:
            converted = whole_access(self.context.fresh("r"), levels, indices, source.gap)
            self.context.assignments.append(Assignment(converted, old))
            old = converted
        self.states[name] = State(self._add(name, levels, indices, source.shape, source.gap), old)

    def _indices(self, shape: tuple[int, ...]) -> tuple[Index, ...]:
        sizes = enumerate(map(self.reader.size, shape))
        return tuple(self.context.index(f"d{dim}", size) for dim, size in sizes)

    def _add(
        self,
        name: str,
        levels: tuple[Level, ...],
        indices: tuple[Index, ...],
        shape: tuple[int, ...],
        gap: Expr,
    ) -> Access:
        self.context.labels[tensor := self.context.fresh("r")] = name
        self.context.sources[name] = Stored(tensor, levels, shape, gap)
        self.reader.changing[tensor] = name
        return whole_access(tensor, levels, indices, gap)

    def _stores(
        self, site: Site, scope: dict[str, Index], sizes: dict[str, Size]
    ) -> Iterator[Store]:
        context, write = self.context, _as_update(site)
        translator = Translator(
            context, site.extents, context.sizes_of(site.statement, site.extents) | sizes
        )
        translator.scope, translator.sides = scope, self.reader.sides
        translator.ordered, translator.copies = site.loops, self.reader.copies
        translator.changing, earlier = self.reader.changing, len(context.assignments)
        own = translator.bind(site.own)
        target, ties = translator.access(write.target)
        right = translator.translate(write.body)
        for _, ahead in context.assignments[earlier:]:
            if names := translator.changes_in(ahead):
                raise InvalidError(
                    f"{names[0]} changes in the loop, so there it cannot be an index array "
                    "or go into topk"
                )
        whole = context.promoter.common([Typed(target), right])
        check_assignable(write.target.name, target.dtype, whole)
        value = context.promoter.fit(right, target.dtype)
        collides = not all(_dims_of(index, target, own) for index in own)
        op = None
        if write.update or collides:
            op = reduction_operator(write.update or write.function, target.dtype)
        if not (
            write.update
            and op
            and has_gaps(value)
            and equals(fill(value), op.identity(value.dtype))
        ):
            value = everywhere(value)
        elif op is ADD:  # as one sum, whose loops may start from the entries that are picked
            summed, product = without_picks((), value, translator.picks)
            value = fold(ADD, summed, product) if summed else value
        conditions = [*ties.conditions, *[Present(BOOL, target)] * has_gaps(target)]
        store = Store(target, (*own, *ties.indices), _where(conditions, value), op)
        if _interferes(target, value, own) or (collides and not write.update):
            yield from self._through_copy(write, store, conditions)
        else:
            yield store

    def _through_copy(self, write: Write, store: Store, conditions: list[Expr]) -> Iterator[Store]:
        """The right side must read the old values, so the new ones go to a second tensor first."""
        name, target, op = write.target.name + "'", store.target, store.combine
        if name not in self.states:
            self.context.labels[tensor := self.context.fresh("r")] = f"new_{write.target.name}"
            state = self.states[write.target.name]
            self.states[name] = replace(state, tensor=replace(state.tensor, tensor=tensor))
        copy = replace(target, tensor=self.states[name].tensor.tensor)
        points = [*conditions, as_condition(_pattern(store.value, evaluated=True))]
        there = [Present(BOOL, copy)] * has_gaps(copy)
        if op is not None:
            start = target if write.update else identity(op, target.dtype)
            yield Store(copy, store.indices, _where(points + there, everywhere(start)), None)
        yield replace(store, target=copy, value=_where(there, store.value))
        yield Store(target, store.indices, _where(points + there, everywhere(copy)), None)


def _as_update(site: Site) -> Write:
    """`x[j] = x[j] - t * A[i,j]` changes nothing at the gaps of `A`, just as `+=` would not."""
    write, subscripts = site.write, syntax.affine(site.write.target)
    if write.update or not all(Affine.of(index) in subscripts for index in site.own):
        return write
    match write.body:
        case Apply("add", (old, change)) if old == write.target:
            return replace(write, body=change, update="add")
        case Apply("subtract", (old, change)) if old == write.target:
            return replace(write, body=syntax.apply("negative", change), update="add")
    return write


def _where(conditions: Sequence[Expr], value: Expr) -> Expr:
    for condition in (condition for condition in conditions if condition != TRUE):
        value = Gate(value.dtype, condition, value, constant(value.dtype, 0))
    return value


def _pattern(value: Expr, evaluated: bool = False) -> Formula:
    """Where the value may be present, by patterns alone, since those never change."""

    def leaf(node: Expr) -> Formula:
        usable = isinstance(node, Access) and (node.free <= value.free or not evaluated)
        return node if usable else EVERYWHERE

    formula: Formula = interpret(support(value), leaf, all_of, any_of)
    return formula


def _dims_of(index: Index, target: Access, own: tuple[Index, ...]) -> list[int]:
    """The levels in which two values of the index are two elements, whatever the others are."""
    return [
        depth
        for depth, (axis, loops) in enumerate(zip(target.axes, target.loops, strict=True))
        if loops.intersection(own) == {index}
        and not any(part.value and index in part.value.free for part in axis.subscript.indices)
    ]


def _interferes(target: Access, value: Expr, own: tuple[Index, ...]) -> bool:
    """True if one point of the statement might read what another writes."""
    return not all(
        any(read.points[n] == target.points[n] for n in _dims_of(index, target, own))
        for read in accesses(value)
        if read.tensor == target.tensor
        for index in own
    )
