"""From what the user wrote to the `Program` for a call's shapes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from rarefy.base.dtypes import element_type
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.notation.einsum import einsum_program
from rarefy.compiler.notation.stages import Shape, refs, staged
from rarefy.core import kernels
from rarefy.formats.format import as_format
from rarefy.torch._programs import ONE, Extents, Program, Settings, Step, with_slots
from rarefy.torch._temporaries import with_exact_extremes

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
        self.name, self.names = plain._program[-1].name, frozenset(self.operands)
        (first, *others) = statements = plain._program
        self.is_one_step = not others and not first.update
        self._all_bare = all(
            subscript.bare
            for statement in statements
            for ref in refs(statement.body)
            for subscript in ref.subscripts
        )
        self._by_shapes: dict[Any, tuple[Program, Extents]] = {}
        self._by_ranks: dict[tuple[int, ...], Program] = {}
        self._by_stages: dict[Any, Program] = {}

    def program(self, shapes: tuple[Shape, ...], sizes: Any) -> tuple[Program, Extents]:
        key = (shapes, *self.plain._sizes(sizes).items()) if sizes is not None else shapes
        if (found := self._by_shapes.get(key)) is None:
            if len(self._by_shapes) >= _REMEMBERED:
                self._by_shapes.clear()
            found = self._by_shapes[key] = self.derive(shapes, self.plain._sizes(sizes))
        return found

    def derive(
        self, shapes: tuple[Shape, ...], sizes: Mapping[str, Any]
    ) -> tuple[Program, Extents]:
        """It hashes no length, and so takes the symbolic ones of a trace too."""
        if sizes or not self._all_bare:
            return self._staged(shapes, sizes)
        # Each extent is some operand's side, so the ranks decide the program.
        if (ranks := tuple(map(len, shapes))) not in self._by_ranks:
            try:
                self._by_ranks[ranks], _ = self._staged(tuple((2,) * rank for rank in ranks), {})
            except InvalidError:
                return self._staged(shapes, {})  # for a message with the true shapes
        program, extents = self._by_ranks[ranks], {ONE: 1}
        for name, shape in zip(self.operands, shapes, strict=True):
            for slot, side in zip(program.shapes[name], shape, strict=True):
                if extents.setdefault(slot, side) != side:
                    return self._staged(shapes, {})  # which reports it
        return program, tuple(extents[slot] for slot in range(program.slots))

    def _staged(
        self, shapes: tuple[Shape, ...], sizes: Mapping[str, Any]
    ) -> tuple[Program, Extents]:
        given, recipe = dict(zip(self.operands, shapes, strict=True)), self.recipe
        *temporaries, last = staged(self.plain._program, given, sizes, {})
        if recipe.dtype is not None:
            # Gradients read the result in place of the expression, so the two must be equal.
            last = replace(last, body=syntax.apply(recipe.dtype, last.body))
        stages, slots, extents = with_slots(with_exact_extremes((*temporaries, last), given), given)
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
