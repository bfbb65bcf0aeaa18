"""A kernel as a list of steps that serves every shape.

A step's `Stage.extents` holds slots and not lengths: a call brings a tuple of extents, and a slot
is a position in it. Indices that must be equally long have one slot. So a program, its gradients
and their kernels are derived once, and a new shape only fills in a new tuple.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import DType, element_type
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.elaborate import Request
from rarefy.compiler.algebra.syntax import Apply, Node, Sampled, Stored
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.describe import Description, describe
from rarefy.compiler.notation.stages import Shape, Stage
from rarefy.core.construct import asarray
from rarefy.core.interop import is_on_gpu
from rarefy.core.kernels import Kernel, build
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, from_levels, is_dense
from rarefy.formats.levels import family

Slot: TypeAlias = int
Extents: TypeAlias = tuple[int, ...]
ONE: Slot = 0  # whose extent is always 1
DENSE, CSF = Format("dense"), Format("csf")


class Settings(NamedTuple):
    """The arguments of `build`."""

    format: Format | None = None
    dtype: DType | None = None
    prune: bool = False
    threads: int | None = None
    order: tuple[str, ...] | None = None
    vector_width: int | None = None
    reassociate: bool = True

    def for_temporaries(self) -> Settings:
        return self._replace(format=None, dtype=None, prune=False)


class Bound(NamedTuple):
    """An operand that keeps an index below an extent: that number, or as many trues."""

    slot: Slot
    vector: bool

    def value(self, extents: Extents) -> Any:
        return np.ones(extents[self.slot], bool) if self.vector else extents[self.slot]


class Launch(NamedTuple):
    kernel: Kernel
    operands: tuple[str, ...]
    stated: dict[str, Slot]  # the indices whose extents the operands do not decide


@dataclass(frozen=True, eq=False)
class Step:
    stage: Stage
    settings: Settings
    # A gradient has the format and the type of the tensor `like`, which only a call knows.
    like: str | None = None
    # Finds the winners of a maximum. It has no gradient, and is dense if `like` is.
    selects: bool = False
    batches: int = 0  # how many of its leading dimensions `vmap` has added
    _launches: dict[Any, Launch] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return (*self.stage.operands, *([self.like] if self.like else []))

    def launch(self, known: Mapping[str, Any], shapes: Mapping[str, tuple[Slot, ...]]) -> Launch:
        key = None
        if self.like:
            like = known[self.like]
            key = getattr(like, "format", DENSE), like.ndim, like.dtype
        if (launch := self._launches.get(key)) is None:
            stage, settings = self._following(*key) if key else (self.stage, self.settings)
            options = settings._replace(order=stage.loop_order(settings.order))._asdict()
            # `sizes` would take the index "y.0" for the first side of y, which is now the batch.
            named = replace(stage, name=f"batch of {stage.name}") if self.batches else stage
            kernel = build(named.program, **options)
            launch = self._launches[key] = Launch(kernel, stage.operands, _stated(stage, shapes))
        return launch

    def describe(
        self, types: Mapping[str, TensorType], shapes: Mapping[str, tuple[Slot, ...]]
    ) -> Description:
        """What a forward step gives. Neither the types' shapes nor that of the answer matter."""
        stage, settings = self.stage, self.settings
        operands = {n: types[n]._replace(shape=(2,) * len(shapes[n])) for n in stage.operands}
        request = Request(settings.format, settings.dtype, settings.prune)
        return describe(stage.program, operands, dict.fromkeys(stage.sizes, 2), {}, request)

    def _following(self, format: Format, rank: int, dtype: Any) -> tuple[Stage, Settings]:
        stage, settings = self.stage, self.settings
        if self.selects:
            return stage, settings._replace(format=DENSE if is_dense(format) else CSF)
        # On a GPU, a dense tensor is still PyTorch's.
        settings = settings._replace(dtype=element_type(str(dtype).removeprefix("torch.")))
        if is_dense(format):
            format = settings.format or DENSE  # `sparse_grad` asks for another
            return replace(stage, body=_unsampled(stage.body)), settings._replace(format=format)
        if rank != len(stage.indices):
            format = with_batches(format, rank - len(stage.indices) + self.batches, self.batches)
        return stage, settings._replace(format=format)


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[str, ...]
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]
    shapes: Mapping[str, tuple[Slot, ...]]  # of every tensor that a step reads or writes
    slots: int
    bounds: Mapping[str, Bound] = field(default_factory=dict)
    sparse_grad: frozenset[str] = frozenset()

    @cached_property
    def by_name(self) -> dict[str, Step]:
        return {step.stage.name: step for step in self.steps}

    @cached_property
    def has_windows(self) -> bool:
        return any(has_windows(step.stage.body) for step in self.steps)

    def missing(self, known: Mapping[str, Any]) -> Sequence[Step]:
        """The steps that lead from what is known to the outputs."""
        if len(self.steps) == 1:
            return self.steps
        needed, steps = set(self.outputs), []
        for step in reversed(self.steps):
            if step.stage.name in needed and step.stage.name not in known:
                steps.append(step)
                needed.update(step.reads)
        return steps[::-1]

    def run(self, known: dict[str, Any], extents: Extents) -> None:
        """Add the outputs to `known`, and whatever else they need that it lacks."""
        for name, bound in self.bounds.items():
            known[name] = bound.value(extents)
            if bound.vector and (near := next(filter(is_on_gpu, known.values()), None)) is not None:
                known[name] = asarray(known[name]).to_device(near.device)
        for step in self.missing(known):
            kernel, operands, stated = step.launch(known, self.shapes)
            sizes = {index: extents[slot] for index, slot in stated.items()} if stated else None
            known[step.stage.name] = kernel(sizes, **{name: known[name] for name in operands})


def with_slots(
    stages: Sequence[Stage], shapes: Mapping[str, Shape]
) -> tuple[tuple[Stage, ...], dict[str, tuple[Slot, ...]], Extents]:
    """The stages and the shapes with slots in place of lengths, and the slots' extents."""
    lengths: dict[Any, int] = {
        (name, dim): side for name, shape in shapes.items() for dim, side in enumerate(shape)
    }
    sides = {name: [(name, dim) for dim in range(len(shape))] for name, shape in shapes.items()}
    parents: dict[Any, Any] = {}

    def root(key: Any) -> Any:
        while key in parents:
            key = parents[key]
        return key

    for stage in stages:
        lengths |= {(stage.name, index): extent for index, extent in stage.sizes.items()}
        for name, dim, place in places(stage.body):
            if index := bare(place):
                own, other = root((stage.name, index)), root(sides[name][dim])
                if own != other and lengths[own] == lengths[other]:
                    parents[own] = other
        sides[stage.name] = [(stage.name, index) for index in stage.indices]  # type: ignore[misc]
    slots = {key: slot for slot, key in enumerate(dict.fromkeys(map(root, lengths)), ONE + 1)}
    return (
        tuple(replace(s, extents={i: slots[root((s.name, i))] for i in s.sizes}) for s in stages),
        {name: tuple(slots[root(side)] for side in own) for name, own in sides.items()},
        (1, *(lengths[key] for key in slots)),
    )


def with_batches(format: Format, old: int, new: int) -> Format:
    """The format with `new` leading dimensions in place of `old`.

    They are stored below the others, so that all members of a batch share one pattern.
    """
    if not all(level.kind.full for level in format.levels if level.dim < old):
        return CSF
    kept = (lv._replace(dim=lv.dim - old + new) for lv in format.levels if lv.dim >= old)
    return from_levels((*kept, *family("dense", range(new))), format.pos_width, format.crd_width)


def rows_format(rank: int) -> Format:
    """That of a gradient under `sparse_grad`."""
    return Format(("compressed", *("dense",) * (rank - 1)))


def places(body: Node) -> Iterator[tuple[str, int, Node]]:
    """Each subscript of each read, with the tensor's name and the dimension."""
    for read in syntax.reads(body):
        yield from ((read.name, dim, place) for dim, place in enumerate(syntax.places(read)))


def bare(place: Node) -> str | None:
    return place.subscript.bare if isinstance(place, syntax.IndexValue) else None


def has_windows(body: Node) -> bool:
    """True if some subscript does arithmetic on indices, so that lengths decide what it reaches."""
    scatters = (node for node in syntax.walk(body) if isinstance(node, syntax.Scatter))
    subscripts = (*(place for *_, place in places(body)), *(p for s in scatters for p in s.places))
    return not all(bare(place) or syntax.reads(place) for place in subscripts)


def is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and not is_dense(value.format)


def _stated(stage: Stage, shapes: Mapping[str, tuple[Slot, ...]]) -> dict[str, Slot]:
    decided: dict[str, bool] = {}
    for name, dim, place in places(stage.body):
        if len(indices := syntax.free_indices(place)) == 1 and not syntax.reads(place):
            agrees = bool(bare(place)) and shapes[name][dim] == stage.extents[indices[0]]
            decided[indices[0]] = agrees and decided.get(indices[0], True)
    return {index: slot for index, slot in stage.sizes.items() if not decided.get(index)}


def _unsampled(body: Node) -> Node:
    """A gradient's body without the tests of its pattern, which is full."""
    if not isinstance(body, Sampled):
        return body
    there = Stored(body.pattern)

    def visit(node: Node) -> Node:
        if isinstance(node, Apply) and node.function == "multiply" and node.args[0] == there:
            return visit(node.args[1])
        return syntax.map_children(node, visit)

    return visit(body.body)
