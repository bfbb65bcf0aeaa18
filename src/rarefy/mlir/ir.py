"""A checked program: values, operations with their meanings, blocks and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir.source import Place
from rarefy.mlir.types import Shaped, Type

if TYPE_CHECKING:
    from rarefy.mlir.literals import Entries
    from rarefy.mlir.native.emitter import Emitter
    from rarefy.mlir.native.items import Item
    from rarefy.mlir.nests import Nest, Reshape
    from rarefy.mlir.regions import Body
    from rarefy.mlir.terms import Term

# At run time a scalar is a NumPy scalar, a sparse tensor is a Tensor, and the rest are arrays.
Frame: TypeAlias = "dict[Value, Any]"
Run: TypeAlias = Callable[[Frame], Any]


@dataclass(eq=False, slots=True)
class Value:
    name: str
    type: Type
    producer: Operation | None = None
    users: list[Operation] = field(default_factory=list)  # one for each use, in the text's order

    @property
    def meaning(self) -> Meaning:
        return self.producer.meaning if self.producer else _UNKNOWN

    @property
    def extents(self) -> tuple[Extent, ...]:
        """The shape, in terms that spare a tensor from being made just to be measured."""
        assert isinstance(self.type, Shaped)
        nest = self.meaning.nest
        if nest and self.producer:
            known = nest.shape(self.producer.results.index(self))
        else:
            known = self.meaning.extents or tuple(
                Affine.of(Size(self, axis)) for axis in range(self.type.rank)
            )
        return tuple(
            extent if side is None else Affine((), side)
            for side, extent in zip(self.type.shape, known, strict=True)
        )

    @property
    def is_only_loaded(self) -> bool:
        """Whether this memref is only measured and read, element by element, by the driver."""
        return all(
            user.unused or (user.step and user.name in ("memref.load", "memref.dim"))
            for user in self.users
        )

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Size:
    """One side of a shaped value, or an index value itself."""

    value: Value
    axis: int | None = None


Extent: TypeAlias = Affine[Size]


def extent_of(index: Value) -> Extent:
    known = index.meaning.uniform
    return Affine.of(Size(index)) if known is None else Affine((), int(known))


def side_given(index: Value) -> Extent:
    """An index as the side of a new tensor. Where it measures another, that is seen through."""
    return index.meaning.extents[0] if index.meaning.extents else extent_of(index)


def measure(extent: Extent) -> Callable[[Frame], int]:
    size, constant = extent.bare, extent.constant
    if size is None:
        terms = [(measure(Affine.of(size)), step) for size, step in extent.terms]
        return lambda frame: constant + sum(step * read(frame) for read, step in terms)
    value, axis = size.value, size.axis
    if axis is None:
        return lambda frame: int(frame[value])
    return lambda frame: frame[value].shape[axis]


def measure_all(extents: Iterable[Extent]) -> Callable[[Frame], tuple[int, ...]]:
    readers = list(map(measure, extents))
    return lambda frame: tuple([read(frame) for read in readers])


def measured(extents: Iterable[Extent]) -> list[Value]:
    """The values that must exist before these extents can be measured."""
    return [size.value for extent in extents for size in extent.indices]


@dataclass(frozen=True, slots=True)
class Meaning:
    """What an operation does in the driver, in a compiled loop, inside a kernel, or as a kernel."""

    results: Sequence[Type] = ()
    run: Run | None = None  # gives the result, or a sequence unless there is exactly one
    emit: Callable[[Emitter], Sequence[Item]] | None = None
    term: Callable[[Body], Sequence[Term]] | None = None
    nest: Nest | None = None
    reads: Sequence[Value] | None = None  # what `run` takes from the frame, if not every operand
    pure: bool = False  # whether it may be skipped when nothing reads its results
    repeats: bool = False  # whether it is a loop, and so worth compiling
    holds: tuple[int, ...] = ()  # the shape of a constant, if it has to be made densely
    passes_insertions: bool = False  # whether it takes tensors whose insertions are pending

    # What is known of the result before anything runs.
    uniform: Any = None  # the number, or the scalar Value, that every element equals
    extents: tuple[Extent, ...] | None = None  # its shape; for an index, what it measures
    entries: Entries | None = None
    reshape: Reshape | None = None


_UNKNOWN = Meaning()


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    place: Place
    parent: Block
    operands: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    meaning: Meaning = _UNKNOWN

    # Set by `schedule`, for an operation of the driver.
    step: Callable[[Frame], None] | None = None
    reads: Sequence[Value] = ()
    unused: bool = False

    @property
    def is_dense(self) -> bool:
        """Whether it and its regions read no sparse tensor."""
        types = (value.type for operation in self.walk() for value in operation.operands)
        return not any(isinstance(found, Shaped) and found.encoding for found in types)

    @property
    def has_effects(self) -> bool:
        """Whether its regions assert, store or call."""
        inner = (found for block in self.blocks for found in block.operations)
        return any(not op.results or op.name == "func.call" or op.has_effects for op in inner)

    def walk(self) -> Iterator[Operation]:
        yield self
        for block in self.blocks:
            for operation in block.operations:
                yield from operation.walk()


@dataclass(eq=False, slots=True)
class Block:
    arguments: list[Value]
    operations: list[Operation] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    steps: list[Callable[[Frame], None]] = field(default_factory=list)

    def run(self, frame: Frame, arguments: Iterable[Any] = ()) -> list[Any]:
        for position, argument in enumerate(arguments):
            frame[self.arguments[position]] = argument
        for step in self.steps:
            step(frame)
        return [*map(frame.__getitem__, self.yielded)]


@dataclass(eq=False, slots=True)
class Function:
    name: str
    parameters: list[Type]
    results: list[Type]
    defined: bool
    in_place: list[int]  # the parameters marked `linalg.inplaceable`
    body: Block = field(default_factory=lambda: Block([]))
