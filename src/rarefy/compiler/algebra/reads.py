"""Types the reads of one statement, and keeps the indices that are in scope."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from rarefy.base.dtypes import BOOL, INT64
from rarefy.base.errors import KindError
from rarefy.compiler.algebra import indexing, syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.context import Context, Inlined, Stored
from rarefy.compiler.algebra.default_format import default_levels
from rarefy.compiler.algebra.evaluate import call
from rarefy.compiler.algebra.expr import (
    Access,
    Assignment,
    Axis,
    Const,
    Coordinate,
    Expr,
    Index,
    Present,
    Scalar,
    Size,
    accesses,
    cast,
    constant,
    loops_of,
    substitute,
)
from rarefy.compiler.algebra.extents import span
from rarefy.compiler.algebra.operators import OPERATORS
from rarefy.compiler.algebra.problem import LINK, buffer_name, level_size, whole_access
from rarefy.compiler.algebra.promotion import Typed
from rarefy.compiler.algebra.reductions import everywhere
from rarefy.compiler.algebra.support import fill
from rarefy.compiler.algebra.syntax import Apply, Gather, IndexValue, Literal, Node, Ref
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level, sparse_depth

_ARITHMETIC = ("add", "subtract", "multiply", "floor_divide", "remainder")


class Ties(NamedTuple):
    """Indices that stand for computed subscripts, and the conditions that make them equal those."""

    indices: list[Index]
    conditions: list[Expr]


class Reads(ABC):
    def __init__(self, context: Context, extents: dict[str, int], sizes: dict[str, Size]) -> None:
        self.context, self.extents, self.sizes = context, extents, sizes
        self.scope = {n: Index(context.number(v), n, None) for n, v in context.offsets.items()}
        self.sides: dict[tuple[str, int], Size] = {}
        self.changing: dict[str, str] = {}  # the tensors that loops write, with their names
        self.ordered: tuple[str, ...] = ()  # the loops in order around it, from the outermost
        self.copies: dict[tuple[str, tuple[Level, ...]], Stored] = {}  # that suit those loops
        self.picks: set[Expr] = set()  # the reads that are folds over their ties

    @abstractmethod
    def translate(self, node: Node) -> Typed: ...

    def bind(self, names: tuple[str, ...]) -> tuple[Index, ...]:
        self.scope = self.scope | {n: self.context.index(n, self.sizes[n]) for n in names}
        return tuple(self.scope[name] for name in names)

    def subscript(self, subscript: syntax.Subscript) -> Affine[Index]:
        return subscript.substitute(lambda name: Affine.of(self.scope[name]))

    def read(self, node: Ref | Gather) -> Typed:
        source = self.context.sources[node.name]
        if isinstance(source, Inlined):
            if isinstance(node, Ref) and not any(
                map(self._outside, syntax.places(node), source.shape)
            ):
                changes = zip(source.indices, map(self.subscript, node.subscripts), strict=True)
                return Typed(substitute(source.typed.expr, dict(changes)), source.typed.weak)
            source = self.context.sources[node.name] = self.computed(source, node.name)
        if not source.shape and source.tensor not in self.changing:
            values = buffer_name(source.tensor, "values")
            return Typed(Scalar(source.gap.dtype, values), source.weak)
        access, ties = self.access(node)
        if not ties.indices:
            return Typed(access)
        self.picks.add(pick := indexing.picked(tuple(ties.indices), ties.conditions, access))
        return Typed(pick)

    def access(self, node: Ref | Gather) -> tuple[Access, Ties]:
        source, ties, axes = self.context.sources[node.name], Ties([], []), list[Axis]()
        assert isinstance(source, Stored)
        source = self._suited(node, source)
        by_dim: dict[int, Axis] = {}  # a block's two levels share a subscript
        for level in source.levels:
            if level.dim not in by_dim:
                by_dim[level.dim] = self._axis(node, source, level, ties, axes)
            axis = by_dim[level.dim]
            axes.append(axis._replace(level=level, size=level_size(level, axis.side)))
        return Access(source.gap.dtype, source.tensor, tuple(axes), source.gap, source.raw), ties

    def changes_in(self, expr: Expr) -> list[str]:
        """The names of the tensors that the expression reads and a loop around it writes."""
        return [self.changing[a.tensor] for a in accesses(expr) if a.tensor in self.changing]

    def tie(self, target: Index, place: Node, ties: Ties) -> None:
        """Limit a scatter to the points at which its place equals the target."""
        if syntax.reads(place):
            name, _, dim = target.label.rpartition(".")
            subject = f"dimension {dim} of {name}" if name else f"the index {target.label}"
            position = self._position(place, target.extent, subject)
            ties.conditions.append(indexing.lands_on(target, position, self.context))
        else:
            self._link(Affine.of(target) + self._solved(place, ties) * -1, ties)

    def computed(self, source: Inlined, name: str) -> Stored:
        body, tensor = source.typed.expr, self.context.fresh("r")
        gap = fill(body) or constant(body.dtype, 0)
        levels = tuple(
            l._replace(kind=l.kind.assembled) for l in default_levels(body, source.indices)
        )
        target = whole_access(tensor, levels, source.indices, gap)
        self.context.assignments.append(Assignment(target, body))
        self.context.labels[tensor] = name
        return Stored(tensor, levels, source.shape, gap, source.typed.weak)

    def _suited(self, node: Ref | Gather, source: Stored) -> Stored:
        """A copy of `A` by rows, for `A[p[t], j]` or `A[t, p[j]]` in a loop over `t`.

        In any other order, each trip would visit every `j`.
        """
        levels, places = source.levels, syntax.places(node)
        sparse = sparse_depth(levels)
        if not (self.ordered and sparse) or source.raw or source.tensor in self.changing:
            return source

        def bound_at(dim: int) -> int:
            used = (i for i in syntax.free_indices(places[dim]) if i not in self.context.offsets)
            late = len(self.ordered)
            return max(
                (self.ordered.index(i) if i in self.ordered else late for i in used), default=-1
            )

        blocked = any(level.block for level in levels)
        dims = list(dict.fromkeys(level.dim for level in (levels if blocked else levels[:sparse])))
        first, *rest = order = sorted(dims, key=bound_at)
        computed = not all(isinstance(places[dim], IndexValue) for dim in dims)
        leads = bool(rest) and bound_at(first) < len(self.ordered)
        if not (computed and leads) or (first == dims[0] and not blocked):
            return source
        below = () if blocked else (Level(DENSE, level.dim) for level in levels[sparse:])
        suited = (*(Level(COMPRESSED, dim) for dim in order), *below)
        if (source.tensor, suited) not in self.copies:
            sides = enumerate(map(self.size, source.shape))
            indices = tuple(self.context.index(f"d{dim}", side) for dim, side in sides)
            tensor = self.context.fresh("r")
            old = whole_access(source.tensor, levels, indices, source.gap)
            new = whole_access(tensor, suited, indices, source.gap)
            self.context.assignments.append(Assignment(new, old))
            self.context.labels[tensor] = f"copy_of_{node.name}"
            self.copies[source.tensor, suited] = Stored(tensor, suited, source.shape, source.gap)
        return self.copies[source.tensor, suited]

    def _axis(
        self, node: Ref | Gather, source: Stored, level: Level, ties: Ties, above: list[Axis]
    ) -> Axis:
        place, length = syntax.places(node)[level.dim], source.shape[level.dim]
        side = self._side(source, level.dim, syntax.affine(node)[level.dim])
        unblocked = not any(each.block for each in source.levels)
        evaluated = level.kind.full and unblocked
        outside = False
        if isinstance(place, IndexValue):
            subscript, outside = self.subscript(place.subscript), self._outside(place, length)
        elif syntax.reads(place):
            position = self._position(place, side, f"dimension {level.dim} of {node.name}")
            subscript = indexing.as_subscript(position)
            # A search serves where it multiplies no loops: for the rows of `A[p[k], j]`, and for
            # the one coordinate that `A[r[k], c[k]]` asks of a row.
            settled = frozenset().union(*(loops_of(axis.subscript) for axis in above))
            leads = not above and len(source.levels) > 1
            searched = unblocked and not source.raw and (leads or loops_of(subscript) <= settled)
            if not (evaluated or searched):
                subscript = Affine.of(index := self._new_index(side, ties))
                ties.conditions.append(indexing.lands_on(index, position, self.context))
        elif evaluated and not self._outside(place, length):
            subscript = indexing.as_subscript(self._integer(place))
        else:
            subscript, outside = self._solved(place, ties), True
        return Axis(level, subscript, side, outside, side)

    def _side(self, source: Stored, dim: int, subscript: syntax.Subscript | None) -> Size:
        length, bare = source.shape[dim], subscript and subscript.bare
        if isinstance(bare, str) and bare in self.extents and self.extents[bare] == length:
            return self.sizes[bare]
        if (source.tensor, dim) not in self.sides:
            self.sides[source.tensor, dim] = self.size(length)
        return self.sides[source.tensor, dim]

    def size(self, length: int) -> Size:
        return Size(None, length) if length <= 1 else Size(self.context.number(length))

    def _outside(self, place: Node, length: int) -> bool:
        ends = span(place, self.extents, self.context.offsets)
        return ends is None or ends[0] < 0 or ends[1] >= length

    def _position(self, place: Node, side: Size, subject: str) -> Expr:
        """The value of a subscript that reads index arrays."""
        position = self._integer(place)
        indexing.require_in_range(position, side, subject, self.context)
        return position

    def _integer(self, node: Node) -> Expr:
        """Arithmetic in a subscript has 64 bits, whatever the index arrays have."""
        if isinstance(node, Apply) and node.function in _ARITHMETIC:
            return call(INT64, OPERATORS[node.function], *map(self._integer, node.args))
        named = node.name if isinstance(node, Ref | Gather) else "an expression"
        source, value = self.context.sources.get(named), self.translate(node).expr
        if value.dtype.kind not in "iu":
            raise KindError(f"a subscript is an integer, but {named} holds {value.dtype}")
        if isinstance(source, Stored) and not all(level.kind.full for level in source.levels):
            raise KindError(f"an index array is dense, but {named} is sparse")
        plain = isinstance(value, Access) and not value.sparse_depth
        if not (plain or isinstance(value, Coordinate | Const | Scalar)):
            value = self.context.temporary(everywhere(value), "dense")
            self.context.labels[value.tensor] = named
        return cast(value, INT64)

    def _solved(self, place: Node, ties: Ties) -> Affine[Index]:
        """A subscript of indices alone, made affine by a new quotient and remainder for each."""
        if isinstance(place, IndexValue):
            return self.subscript(place.subscript)
        assert isinstance(place, Apply)
        first, second = self._solved(place.args[0], ties), place.args[1]
        if not isinstance(second, Literal):
            return first + self._solved(second, ties) * (1 if place.function == "add" else -1)
        if place.function == "multiply":
            return first * int(second.value)
        ends, divisor = span(place.args[0], self.extents, self.context.offsets), second.value
        assert ends is not None
        least = int(min(ends[0], 0) // divisor)
        count = max(ends[1] // divisor - least + 1, 0)
        quotient = Affine.of(self._new_index(self.size(count), ties)) + least
        remainder = Affine.of(self._new_index(Size(None, divisor), ties))
        self._link(first + (quotient * divisor + remainder) * -1, ties)
        return quotient if place.function == "floor_divide" else remainder

    def _new_index(self, size: Size, ties: Ties) -> Index:
        # No index in the notation has a prime, so a forced order leaves this one free.
        ties.indices.append(self.context.index(self.context.fresh("v") + "'", size))
        return ties.indices[-1]

    def _link(self, difference: Affine[Index], ties: Ties) -> None:
        ties.conditions.append(Present(BOOL, indexing.zero_at(difference, LINK, self.context)))
