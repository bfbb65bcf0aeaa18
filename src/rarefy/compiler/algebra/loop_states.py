"""Works out the shape, the type and the levels of each tensor that loops write."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rarefy.base.dtypes import BOOL, DType
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.context import Context, Inlined, Source, Stored
from rarefy.compiler.algebra.expr import constant
from rarefy.compiler.algebra.extents import infer_extents, side_for
from rarefy.compiler.algebra.loop_ranges import Rising
from rarefy.compiler.algebra.promotion import Typed
from rarefy.compiler.algebra.syntax import Gather, Literal, Node, Reduction, Ref, Statement, Write
from rarefy.compiler.algebra.translate import Translator
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level, family

_DENSE_ROWS = 1 << 22


class Site(NamedTuple):
    """A statement in its loops."""

    write: Write
    loops: tuple[str, ...]  # from the outermost
    own: tuple[str, ...]  # the other indices on its left
    extents: dict[str, int]  # of all those, and of the indices that it reduces

    @property
    def statement(self) -> Statement:
        both = syntax.apply("add", self.write.target, self.write.body)
        return Statement("", (*self.loops, *self.own), both)


def sites(
    parts: Sequence[Rising | Write], outer: Mapping[str, int], offsets: Mapping[str, int]
) -> Iterator[Site]:
    """With the extents of the loops alone, until `new_shapes` adds the others."""
    for part in parts:
        if isinstance(part, Rising):
            yield from sites(part.body, {**outer, part.index: part.extent}, offsets)
        else:
            free = syntax.free_indices(part.target)
            own = tuple(index for index in free if index not in outer and index not in offsets)
            yield Site(part, tuple(outer), own, dict(outer))


def is_number(source: Source) -> bool:
    """A target that starts as a Python number takes its shape and type from the loops."""
    return not source.shape and (source.weak if isinstance(source, Stored) else source.typed.weak)


def new_shapes(statements: Sequence[Site], context: Context) -> dict[str, tuple[int, ...]]:
    """A new target is as large as its statements need, unless `sizes` gives its shape."""
    targets = {site.write.target.name: site.write.target for site in statements}
    new = [name for name in targets if is_number(context.sources[name])]
    shapes = {name: source.shape for name, source in context.sources.items() if name not in new}
    found: dict[str, tuple[int, ...]] = {}
    for name, target in targets.items():
        sides = [syntax.side(name, dim) for dim in range(len(target.subscripts))]
        if all(side in context.sizes for side in sides):
            stated = tuple(context.sizes[side] for side in sides)
            if sides and shapes.get(name, stated) != stated:
                raise InvalidError(f"{name} has shape {shapes[name]}, but sizes gives it {stated}")
            if name in new:
                shapes[name] = found[name] = stated
    for site in statements:
        target, sizes = site.write.target, {**context.sizes, **site.extents}
        # What is known of a new target so far decides only the indices that nothing else does.
        try:
            site.extents.update(infer_extents(site.statement, shapes, sizes, context.offsets))
        except InvalidError:
            site.extents.update(
                infer_extents(site.statement, found | shapes, sizes, context.offsets)
            )
        if target.name not in shapes:
            places, rank = syntax.places(target), len(target.subscripts)
            needed = [side_for(p, target.name, rank, site.extents, context.offsets) for p in places]
            found[target.name] = tuple(map(max, needed, found.get(target.name, needed)))
    for site in statements:
        for read in syntax.reads(site.statement.body):
            if read.name in found and len(read.subscripts) != len(targets[read.name].subscripts):
                raise InvalidError(
                    f"{read} and {targets[read.name]} differ in their number of subscripts"
                )
    return found


def new_types(
    statements: Sequence[Site], shapes: Mapping[str, tuple[int, ...]], context: Context
) -> dict[str, DType]:
    """The type that a new target's right sides have without it."""
    trial, types = context.scratch(), dict[str, DType]()
    starts = {name: Translator(trial, {}, {}).read(Ref(name)) for name in shapes}
    # A target may read one that is first written later, whose type a second round knows.
    for name in [*shapes] * min(len(shapes), 2):
        unknown = {name, *shapes.keys() - types.keys()}
        own = (site for site in statements if site.write.target.name == name)
        values = [_typed(site, unknown, trial) for site in own]
        values += [starts[name]] * (starts[name].expr.dtype.kind not in "iu")
        types[name] = dtype = trial.promoter.common(values)
        levels = family("dense", range(len(shapes[name])))
        trial.sources[name] = Stored(trial.fresh("r"), levels, shapes[name], constant(dtype, 0))
    return types


def _typed(site: Site, unknown: set[str], context: Context) -> Typed:
    others = [
        context.sources[r.name] for r in syntax.reads(site.write.body) if r.name not in unknown
    ]
    dtypes = {(s.typed.expr if isinstance(s, Inlined) else s.gap).dtype for s in others}
    stand_in = Literal(False if dtypes == {BOOL} else 0)

    def without(node: Node) -> Node:
        if isinstance(node, Ref | Gather) and node.name in unknown:
            return stand_in
        node = syntax.map_children(node, without)
        keeps_type = isinstance(node, Reduction) and node.function in (
            "sum",
            "einsum",
            "max",
            "min",
            "prod",
        )
        return stand_in if keeps_type and syntax.children(node) == (stand_in,) else node

    statement = Statement("", site.statement.indices, without(site.write.body))
    translator = Translator(context, site.extents, context.sizes_of(statement, site.extents))
    translator.bind(statement.indices)
    return translator.translate(statement.body)


def working_levels(source: Stored, site: Site) -> tuple[Level, ...]:
    """Levels with no blocks and no runs, in which the outermost loop finds its part first."""
    levels, subscripts = source.levels, syntax.places(site.write.target)
    dims = list(dict.fromkeys(level.dim for level in levels))
    plain = not any(level.block or level.kind.continues for level in levels)
    if all(level.kind.full for level in levels):
        return levels if plain else family("dense", dims)

    def depth(dim: int) -> int:
        order = (*site.loops, *site.own)
        used = (order.index(i) for i in syntax.free_indices(subscripts[dim]) if i in order)
        return min(max(used, default=-1), len(site.loops))

    if plain and sorted(dims, key=depth) == dims:
        return levels
    first, *rest = sorted(dims, key=depth)
    # A position for each row of a tall matrix would take more memory than the matrix does.
    modest = source.shape[first] <= _DENSE_ROWS or source.shape[first] <= source.shape[dims[0]]
    kind = DENSE if rest and levels[0].kind.full and modest else COMPRESSED
    return Level(kind, first), *(Level(COMPRESSED, dim) for dim in rest)
