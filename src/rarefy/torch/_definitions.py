"""From what the user wrote to the `Program` for a call's shapes."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from rarefy.base.dtypes import element_type
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.notation.einsum import einsum_program
from rarefy.compiler.notation.stages import Shape, Stage, staged
from rarefy.core import kernels
from rarefy.formats.format import as_format
from rarefy.torch._gradients import needs_result
from rarefy.torch._programs import ONE, Extents, Program, Settings, Step, has_windows, with_slots
from rarefy.torch._temporaries import with_needed_parts

_REMEMBERED = 256  # shapes, for one definition


class Recipe(NamedTuple):
    """The arguments of `kernel` as literals, which an operator can carry in a string.

    Exported programs keep these, so a field may only be added, at the end and with a default.
    """

    source: str
    einsum: bool = False  # the source is NumPy's subscripts
    format: Any = None
    dtype: str | None = None
    prune: bool = False
    threads: int | None = None
    order: tuple[str, ...] | None = None
    vector_width: int | None = None
    reassociate: bool = True
    sparse_grad: tuple[str, ...] = ()


class Definition:
    def __init__(self, plain: kernels.Kernel, recipe: Recipe) -> None:
        self.plain, self.recipe, self.operands = plain, recipe, plain._operands
        self.name, self.names = plain._program[-1].name, frozenset(self.operands + plain._offsets)
        (first, *others) = statements = plain._program
        self.has_loops = any(isinstance(s.body, syntax.InOrder) for s in statements)
        is_one_statement = not others and not first.update and not self.has_loops
        # A call that needs no gradient can then be left to the plain kernel.
        self.updates = bool(syntax.updated(statements))
        self.is_one_kernel = is_one_statement or (self.has_loops and not self.updates)
        self.keeps_nothing = is_one_statement and _keeps_nothing(first)
        self._has_windows = any(has_windows(statement.body) for statement in statements)
        # The sizes that concern the result alone, with their dimensions.
        last = statements[-1]
        is_only = [statement.name for statement in statements].count(last.name) == 1
        self._sides = {syntax.side(last.name, n): n for n in range(len(last.indices) * is_only)}
        self._by_shapes: dict[Any, tuple[Program, Extents]] = {}
        self._by_ranks: dict[Any, Program] = {}
        self._by_stages: dict[Any, Program] = {}

    def program_for(self, known: dict[str, Any], sizes: Any) -> tuple[Program, Extents]:
        if known.keys() != self.names:
            self.plain._check_names(self.plain._defaults | known)
        offsets = {name: operator.index(known[name]) for name in self.plain._offsets}
        shapes = tuple([getattr(known.get(name), "shape", ()) for name in self.operands])
        return self.program(shapes, sizes, offsets)

    def program(
        self, shapes: tuple[Shape, ...], sizes: Any, offsets: Mapping[str, int]
    ) -> tuple[Program, Extents]:
        stated = {} if sizes is None else self.plain._sizes(sizes)
        key = (shapes, *stated.items(), *offsets.values())
        if (found := self._by_shapes.get(key)) is None:
            if len(self._by_shapes) >= _REMEMBERED:
                self._by_shapes.clear()
            found = self._by_shapes[key] = self.derive(shapes, stated, offsets)
        return found

    def derive(
        self, shapes: tuple[Shape, ...], sizes: Mapping[str, int], offsets: Mapping[str, int]
    ) -> tuple[Program, Extents]:
        """It hashes no length, and so takes the symbolic ones of a trace too."""
        if self._has_windows or sizes.keys() - self._sides:
            return self._staged(shapes, sizes, offsets)
        # Each extent is a side of an operand or of the result, so no length decides the program.
        if (key := (*map(len, shapes), *sizes, *offsets.values())) not in self._by_ranks:
            twos = tuple((2,) * len(shape) for shape in shapes)
            try:
                self._by_ranks[key], _ = self._staged(twos, dict.fromkeys(sizes, 2), offsets)
            except InvalidError:
                return self._staged(shapes, sizes, offsets)  # for a message with the true shapes
        program, extents = self._by_ranks[key], {ONE: 1}
        result = program.shapes[program.outputs[0]]
        sides = [(result[self._sides[name]], side) for name, side in sizes.items()]
        for name, shape in zip(self.operands, shapes, strict=True):
            sides += zip(program.shapes[name], shape, strict=True)
        if any(extents.setdefault(slot, side) != side for slot, side in sides):
            return self._staged(shapes, sizes, offsets)
        return program, tuple(extents[slot] for slot in range(program.slots))

    def _staged(
        self, shapes: tuple[Shape, ...], sizes: Mapping[str, int], offsets: Mapping[str, int]
    ) -> tuple[Program, Extents]:
        given, recipe = dict(zip(self.operands, shapes, strict=True)), self.recipe
        *temporaries, last = staged(self.plain._program, given, sizes, offsets)
        # A gradient may read the result in place of the expression, so the two must be equal.
        if recipe.dtype is not None and needs_result(last):
            last = replace(last, body=syntax.apply(recipe.dtype, last.body))
        elif recipe.format is not None and isinstance(last.body, syntax.TopK):
            last = replace(last, body=syntax.apply("positive", last.body))
        stages, slots, extents = with_slots(with_needed_parts((*temporaries, last), given), given)
        key = (*slots.items(), *((s.program, *s.extents.items()) for s in stages))
        if key not in self._by_stages:
            final = _settings(recipe)
            inner = final.for_temporaries()
            self._by_stages[key] = Program(
                self.operands,
                tuple(Step(stage, final if stage is stages[-1] else inner) for stage in stages),
                (last.name,),
                slots,
                len(extents),
                sparse_grad=frozenset(recipe.sparse_grad),
            )
        return self._by_stages[key], extents


def _keeps_nothing(statement: syntax.Statement) -> bool:
    """True if its program is one step, whose gradients read only operands, and has no scalar."""
    _, *parts = nodes = list(syntax.walk(statement.body))
    return not (
        any(syntax.reduced(part) or isinstance(part, syntax.TopK) for part in parts)
        or any(syntax.reads(node) and not syntax.free_indices(node) for node in nodes)
        or any(read.name == statement.name for read in syntax.reads(statement.body))
        or needs_result(Stage(statement.name, statement.indices, statement.body, defaultdict(int)))
    )


def _settings(recipe: Recipe) -> Settings:
    return Settings(
        recipe.format and as_format(recipe.format),
        None if recipe.dtype is None else element_type(recipe.dtype),
        recipe.prune,
        recipe.threads,
        recipe.order,
        recipe.vector_width,
        recipe.reassociate,
    )


def define(recipe: Recipe, shapes: Iterable[Shape] = ()) -> Definition:
    """Only an einsum needs the shapes, and only to know which sides are 1."""
    if not recipe.einsum:
        return _define(recipe, None)
    sides = tuple(tuple(1 if side == 1 else 2 for side in shape) for shape in shapes)
    return _define(recipe, einsum_program(recipe.source, sides))


@lru_cache(maxsize=512)
def _define(recipe: Recipe, program: syntax.Program | None) -> Definition:
    options = _settings(recipe)._asdict()
    if program is None:
        return Definition(kernels.kernel(recipe.source, **options), recipe)
    return Definition(kernels.build(program, **options), recipe)
