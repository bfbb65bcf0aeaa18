"""A program as separate statements with every extent known, for front ends that rewrite it.

Once extents are explicit, a statement keeps its meaning when its subscripts are substituted or
its operands are cut into chunks.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.extents import infer_extents, reach
from rarefy.compiler.algebra.inlining import read_once, worth_inlining
from rarefy.compiler.algebra.syntax import (
    Gather,
    Node,
    Reduction,
    Ref,
    Scatter,
    Statement,
    Subscript,
    TopK,
)

Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Stage:
    """One statement. No other stage and no operand has its name."""

    name: str
    indices: tuple[str, ...]
    body: Node
    extents: Mapping[str, int]  # may hold indices that the statement does not use

    @property
    def shape(self) -> Shape:
        return tuple(self.extents[index] for index in self.indices)

    @property
    def program(self) -> syntax.Program:
        return (Statement(self.name, self.indices, self.body),)

    @property
    def sizes(self) -> dict[str, int]:
        """The extents of just the indices that the statement binds."""
        reduced = [index for node in syntax.walk(self.body) for index in syntax.reduced(node)]
        return {index: self.extents[index] for index in (*self.indices, *reduced)}

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(read.name for read in syntax.reads(self.body)))

    def split(self, part: Node, name: str) -> tuple[Stage, Stage]:
        """A stage that computes `part`, and this one reading that in its place."""
        free = syntax.free_indices(part)

        def visit(node: Node) -> Node:
            return syntax.ref(name, *free) if node == part else syntax.map_children(node, visit)

        return Stage(name, free, part, self.extents), replace(self, body=visit(self.body))

    def loop_order(self, order: Sequence[str] | None) -> tuple[str, ...] | None:
        """The part of a whole program's `order` that concerns this stage."""
        return tuple(index for index in order or () if index in self.sizes) or None


def refs(node: Node) -> list[Ref]:
    return [part for part in syntax.walk(node) if isinstance(part, Ref)]


def factors(node: Node) -> list[Node]:
    if isinstance(node, syntax.Apply) and node.function == "multiply":
        return [factor for arg in node.args for factor in factors(arg)]
    return [node]


def unused(name: str, taken: Iterable[str]) -> str:
    """The name, with as many primes as make it new. No name in the notation has one."""
    known = set(taken)
    while name in known:
        name += "'"
    return name


def new_index(name: str, extent: int, extents: dict[str, int]) -> str:
    extents[name := unused(name, extents)] = extent
    return name


def substituted(
    node: Node, values: Mapping[str, Subscript], old: Mapping[str, int], new: dict[str, int]
) -> Node:
    """Replace free indices. Reduced ones move from `old` to `new`, under names unused there."""

    def change(subscript: Subscript) -> Subscript:
        return subscript.substitute(lambda index: values.get(index, Affine.of(index)))

    node, inner = syntax.map_subscripts(node, change), values
    if isinstance(node, Reduction | Scatter):
        fresh = {index: new_index(index, old[index], new) for index in node.indices}
        inner = {**values, **{index: Affine.of(name) for index, name in fresh.items()}}
        node = replace(node, indices=tuple(fresh.values()))
    return syntax.map_children(node, lambda child: substituted(child, inner, old, new))


def staged(
    program: syntax.Program,
    shapes: Mapping[str, Shape],
    sizes: Mapping[str, int],
    offsets: Mapping[str, int],
) -> tuple[Stage, ...]:
    """The stages that the result needs. A temporary that a kernel would fuse is fused here too."""
    known, stages = dict(shapes), list[Stage]()
    latest: dict[str, Stage] = {}  # by the program's names
    fused: set[Stage] = set()

    def linked(node: Node, extents: dict[str, int]) -> Node:
        if isinstance(node, Gather) and node.name in latest:
            node = replace(node, name=latest[node.name].name)
        if not isinstance(node, Ref) or node.name not in latest:
            return syntax.map_children(node, lambda child: linked(child, extents))
        source = latest[node.name]
        spans = zip((reach(s, extents) for s in node.subscripts), source.shape, strict=True)
        if source in fused and all(low >= 0 and high < side for (low, high), side in spans):
            values = dict(zip(source.indices, node.subscripts, strict=True))
            return substituted(source.body, values, source.extents, extents)
        return Ref(source.name, node.subscripts)

    for statement, once in zip(program, read_once(program), strict=True):
        if isinstance(statement.body, syntax.InOrder):
            raise InvalidError(
                f"the for loop over {statement.body.loops[0].index} runs in order, "
                "so it cannot be used with Dask or autograd"
            )
        statement = _without_update(statement, latest)
        inferred = infer_extents(statement, known, sizes, offsets)
        extents = {index: inferred[index] for index in statement.indices}
        constants: dict[str, Subscript] = {name: Affine((), n) for name, n in offsets.items()}
        body = linked(substituted(statement.body, constants, inferred, extents), extents)
        name = unused(statement.name, [*shapes, *(stage.name for stage in stages)])
        stages.append(stage := Stage(name, statement.indices, body, extents))
        latest[statement.name], known[statement.name] = stage, stage.shape
        if _worth_fusing(body, once):
            fused.add(stage)
    needed = [stages.pop()]
    for stage in reversed(stages):
        if any(stage.name in later.operands for later in needed):
            needed.insert(0, stage)
    return tuple(needed)


def _without_update(statement: Statement, temporaries: Mapping[str, Stage]) -> Statement:
    name, indices = statement.name, statement.indices
    if not statement.update:
        return statement
    if name not in temporaries:
        raise InvalidError(
            f"{name} cannot be updated in place with Dask or autograd; "
            f"use = in place of += or *=, and read {name} on the right"
        )
    body = syntax.apply(statement.update, syntax.ref(name, *indices), statement.body)
    return Statement(name, indices, body)


def _worth_fusing(body: Node, once: bool) -> bool:
    if any(isinstance(node, Scatter | TopK) for node in syntax.walk(body)):
        return False  # each needs the whole of an index, and not a subscript in its place
    size = sum(1 for _ in syntax.walk(body))
    scalar = not any(read.subscripts for read in syntax.reads(body))
    return worth_inlining(once, size, scalar)
