"""Parts of a statement that get a step of their own, for the sake of its gradient."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.syntax import Node, Reduction, Scatter, TopK
from rarefy.compiler.notation.stages import Stage, unused
from rarefy.torch._programs import Program, Step


def with_needed_parts(stages: tuple[Stage, ...], operands: Iterable[str]) -> tuple[Stage, ...]:
    """Store each scatter and `topk`, whose gradients read them, and what an extreme compares.

    The gradient of a `max` or `min` looks for the winner by equality, and a sum that is computed
    again by other loops may round differently. It also reads its body several times, so the
    gradient of nested extremes would be too large to plan.
    """
    return tuple(_split(stages, operands, _needed_parts))


@lru_cache(maxsize=1024)
def with_stored_totals(program: Program, dense: tuple[str, ...]) -> Program:
    """Store the reductions that are broadcast, such as the total of a softmax.

    Its gradient is then a small tensor too, and no other gradient has to compute it again. But
    it must be one pass over an operand, and be no larger than one of the `dense` inputs.
    """
    rooms = [Counter(slots) for slots in ((), *(program.shapes[name] for name in dense))]

    def totals(stage: Stage) -> Iterator[Node]:
        for node in _broadcast(stage.body, set(syntax.free_indices(stage.body))):
            own = set(syntax.free_indices(node.body))
            size = Counter(stage.extents[index] for index in syntax.free_indices(node))
            in_one_pass = any(own <= set(syntax.free_indices(ref)) for ref in syntax.reads(node))
            if in_one_pass and any(size <= room for room in rooms):
                yield node

    stages = _split([step.stage for step in program.steps], program.inputs, totals)
    if len(stages) == len(program.steps):
        return program
    added = Step(stages[0], program.steps[0].settings.for_temporaries())
    steps = tuple(replace(program.by_name.get(stage.name, added), stage=stage) for stage in stages)
    shapes = {stage.name: stage.shape for stage in stages}
    return replace(program, steps=steps, shapes={**program.shapes, **shapes})


def _split(
    stages: Iterable[Stage], operands: Iterable[str], parts: Callable[[Stage], Iterator[Node]]
) -> list[Stage]:
    pending = list(stages)
    names = {*operands, *(stage.name for stage in pending)}
    done: list[Stage] = []
    while pending:
        stage = pending.pop()
        if part := next(parts(stage), None):
            names.add(name := unused(stage.name, names))
            pending += stage.split(part, name)
        else:
            done.insert(0, stage)
    return done


def _broadcast(node: Node, scope: set[str]) -> Iterator[Reduction]:
    """The reductions that do not use every index in whose scope they lie."""
    if isinstance(node, Reduction) and set(syntax.free_indices(node)) < scope:
        yield node
    scope = scope | set(syntax.reduced(node))
    for child in syntax.children(node):
        yield from _broadcast(child, scope)


def _needed_parts(stage: Stage) -> Iterator[Node]:
    _, *parts = syntax.walk(stage.body)
    yield from (part for part in parts if isinstance(part, Scatter | TopK))
    yield from _compared_reductions(stage.body)


def _compared_reductions(node: Node) -> Iterator[Node]:
    """Each comes with the rest of the body that holds it, unless it is smaller alone."""
    for extreme in _reductions(node, ("max", "min")):
        body = extreme.body
        if _reductions(body, ("sum", "einsum", "prod", "mean")):
            yield body
        for inner in _reductions(body, ("max", "min")):
            if free := set(syntax.free_indices(inner)):
                yield inner if free < set(syntax.free_indices(body)) else body


def _reductions(node: Node, functions: tuple[str, ...]) -> list[Reduction | Scatter]:
    found = (part for part in syntax.walk(node) if isinstance(part, Reduction | Scatter))
    return [part for part in found if part.function in functions]
