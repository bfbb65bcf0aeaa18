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


@dataclass(frozen=True, slots=True)
class Agreement:
    """Two sides that one loop runs over, where only a run can tell that they are equal."""

    first: Extent
    second: Extent
    description: str  # with a place for each of the two lengths


@dataclass(frozen=True, slots=True)
class Nest:
    extents: tuple[Extent, ...]  # of the loops
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    step: Step  # from an element of each input and output to a new element of each output
    agreements: tuple[Agreement, ...] = ()

    def shape(self, number: int) -> tuple[Extent, ...]:
        return tuple(
            Affine((), 1) if s.bare is None else self.extents[s.bare]
            for s in self.outputs[number].subscripts
        )

    def reduced(self, number: int) -> list[int]:
        kept = [subscript.bare for subscript in self.outputs[number].subscripts]
        return [loop for loop in range(len(self.extents)) if loop not in kept]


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
    for output in outputs:
        _check_output(output)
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


def _check_output(output: Output) -> None:
    kept = [
        subscript.bare
        for subscript, side in zip(output.subscripts, output.type.shape, strict=True)
        if subscript != Affine() or side != 1
    ]
    require(
        None not in kept and len(set(kept)) == len(kept),
        "each dimension of an output must be indexed by a loop of its own",
    )
