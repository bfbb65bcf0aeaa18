"""Operations that become kernels, described as loops around a scalar body."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir.ir import Extent, Meaning, Value
from rarefy.mlir.source import require
from rarefy.mlir.types import Shaped, element_of, is_a, ranked

if TYPE_CHECKING:
    from rarefy.mlir.regions import Body
    from rarefy.mlir.terms import Term

Subscripts: TypeAlias = tuple[Affine[int], ...]  # over the loops, by number
Step: TypeAlias = Callable[["Body", Sequence["Term"]], Sequence["Term"]]


@dataclass(frozen=True, slots=True)
class Input:
    value: Value
    subscripts: Subscripts


@dataclass(frozen=True, slots=True)
class Output:
    type: Shaped
    subscripts: Subscripts
    initial: Value | None = None

    @property
    def kept(self) -> tuple[int | None, ...]:
        """The loop that each dimension has to itself, if it has one."""
        used = [loop for subscript in self.subscripts for loop in subscript.indices]
        bare = (subscript.bare for subscript in self.subscripts)
        return tuple(loop if loop is not None and used.count(loop) == 1 else None for loop in bare)

    @property
    def scattered(self) -> tuple[int, ...]:
        """The dimensions that have no loop to themselves, unless they have just one element."""
        sides = zip(self.kept, self.subscripts, self.type.shape, strict=True)
        return tuple(
            axis
            for axis, (loop, subscript, side) in enumerate(sides)
            if loop is None and (subscript != Affine() or side != 1)
        )


@dataclass(frozen=True, slots=True)
class Agreement:
    """Two sides that one loop runs over, where only a run can tell that they are equal."""

    first: Extent
    second: Extent
    description: str  # with a place for each of the two lengths

    def check(self, first: int, second: int) -> None:
        if first != second:
            raise InvalidError(self.description.format(first, second))


@dataclass(frozen=True, slots=True)
class Nest:
    extents: tuple[Extent, ...]  # of the loops
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    step: Step  # from an element of each input and output to a new element of each output
    agreements: tuple[Agreement, ...] = ()

    def shape(self, number: int) -> tuple[Extent, ...]:
        output = self.outputs[number]
        given = output.initial.extents if output.initial and None in output.kept else ()
        return tuple(
            given[axis] if loop is None else self.extents[loop]
            for axis, loop in enumerate(output.kept)
        )

    def reduced(self, number: int) -> list[int]:
        return [loop for loop in range(len(self.extents)) if loop not in self.outputs[number].kept]

    def accumulates(self, number: int) -> bool:
        """Whether the steps may reach an element of this output other than exactly once."""
        return bool(self.reduced(number) or self.outputs[number].scattered)


@dataclass(frozen=True, slots=True)
class Reshape:
    """A sparse tensor seen with static sides merged or split. Each group is one merged side."""

    source: Value
    groups: tuple[tuple[int, ...], ...]
    fine_shape: tuple[int, ...]
    merges: bool


def loops(*numbers: int) -> Subscripts:
    return tuple(map(Affine.of, numbers))


def kernel(count: int, inputs: Sequence[Input], outputs: Sequence[Output], step: Step) -> Meaning:
    """The meaning of `count` loops whose extents follow from the operands' shapes."""
    accesses = [*inputs, *(Input(o.initial, o.subscripts) for o in outputs if o.initial)]
    sides: list[list[tuple[Extent, str]]] = [[] for _ in range(count)]
    for access in accesses:
        for axis, (subscript, extent) in enumerate(_sides(access)):
            if subscript.bare is not None:
                sides[subscript.bare].append((extent, f"dimension {axis} of {access.value}"))
    extents, agreements = [], []
    for loop, found in enumerate(sides):
        require(found, f"no operand gives loop {loop} its extent")
        (first, first_name), *others = sorted(found, key=lambda side: bool(side[0].terms))
        extents.append(first)
        for other, name in others:
            description = f"{first_name} is {{}}, but {name} is {{}}"
            if other != first and not other.terms:
                raise InvalidError(description.format(first, other))
            if other != first:
                agreements.append(Agreement(first, other, description))
    for access in accesses:
        _check_reach(access, extents)
    nest = Nest(tuple(extents), tuple(inputs), tuple(outputs), step, tuple(agreements))
    results = [output.type for output in outputs if is_a(output.type, "tensor")]
    require(len(results) in (0, len(outputs)), "the outputs mix tensors and memrefs")
    return Meaning(results, nest=nest, pure=bool(results))


def _sides(access: Input) -> list[tuple[Affine[int], Extent]]:
    value = access.value
    element_of(value.type)
    rank = ranked(value.type, "tensor", "memref").rank if isinstance(value.type, Shaped) else 0
    count = len(access.subscripts)
    require(rank == count, f"{value} has rank {rank}, but is indexed in {count} dimensions")
    return list(zip(access.subscripts, value.extents if rank else (), strict=True))


def _check_reach(access: Input, extents: Sequence[Extent]) -> None:
    for axis, (subscript, side) in enumerate(_sides(access)):
        used = [extents[loop] for loop in subscript.indices]
        if side.terms or any(extent.terms or not extent.constant for extent in used):
            continue
        ends = [step * (extents[loop].constant - 1) for loop, step in subscript.terms]
        low = subscript.constant + sum(end for end in ends if end < 0)
        high = subscript.constant + sum(end for end in ends if end > 0)
        require(
            low >= 0 and high < side.constant,
            f"dimension {axis} of {access.value} is {side}, but is indexed from {low} to {high}",
        )
