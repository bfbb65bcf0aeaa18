"""The two things that PyTorch does to a program: take its gradient, and map it over a batch.

Each gives another program, so they nest in any order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, reduce

from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Gather, Literal, Node, Ref, Sampled, apply
from rarefy.compiler.notation.stages import Stage, new_index, unused
from rarefy.formats.format import at_rank, is_dense
from rarefy.torch._gradients import Chain, Numbers, Target, varies
from rarefy.torch._programs import CSF, DENSE, Program, Slot, Step, rows_format, with_batches

_TERMS = 8  # in one statement. The gradient of a tensor with more readers is summed in parts


@lru_cache(maxsize=1024)
def gradient(
    program: Program,
    wanted: tuple[str, ...],
    sparse: tuple[bool, ...],
    numbers: Numbers,
    long: frozenset[Slot],
) -> Program:
    """From the inputs and then each output's gradient, to the gradients of the `wanted` inputs.

    The forward steps are part of it, but run only if their results are needed and were not kept.
    `sparse` marks the outputs that are PyTorch's sparse tensors.
    """
    return _Backward(program, numbers, long).program(wanted, sparse)


class _Backward:
    def __init__(self, forward: Program, numbers: Numbers, long: frozenset[Slot]) -> None:
        self.forward, self.steps = forward, list(forward.steps)
        self.shapes, self.bounds = dict(forward.shapes), dict(forward.bounds)
        self.chain = Chain(numbers, long, self.bounds, self._stored)
        self.settings = forward.steps[0].settings.for_temporaries()._replace(order=None)
        self.gradients: dict[str, str] = {}  # by the name of the tensor
        self.parts: dict[tuple[Node, tuple[str, ...], str], str] = {}

    def program(self, wanted: tuple[str, ...], sparse: tuple[bool, ...]) -> Program:
        forward, active, numbers = self.forward, set(wanted), self.chain.numbers
        for step in forward.steps:
            if not step.selects and varies(step.stage, active, numbers):
                active.add(step.stage.name)
        incoming = [self._fresh(f"{name}.grad", forward.shapes[name]) for name in forward.outputs]
        for name, given, samples in zip(forward.outputs, incoming, sparse, strict=True):
            # For a sparse result, PyTorch may send a dense gradient or one with another pattern.
            self.gradients[name] = self._sum(name, [given], readers=()) if samples else given
        live = [step.stage for step in forward.steps if step.stage.name in active]
        for name in (*(stage.name for stage in reversed(live)), *wanted):
            readers = [s for s in live if name in s.operands and s.name in self.gradients]
            readers = [stage for stage in readers if varies(stage, {name}, numbers)]
            if readers or name in wanted:
                earlier = [self.gradients[name]] if name in self.gradients else []
                self.gradients[name] = self._sum(name, earlier, readers)
        return Program(
            (*forward.inputs, *incoming),
            tuple(self.steps),
            tuple(self.gradients[name] for name in wanted),
            self.shapes | {name: (b.slot,) * b.vector for name, b in self.bounds.items()},
            forward.slots,
            self.bounds,
        )

    def _sum(self, name: str, earlier: list[str], readers: Sequence[Stage]) -> str:
        """Add a step for the gradient of `name`: what it has so far, and what its readers give."""
        if len(readers) > _TERMS:
            return self._sum(name, [self._sum(name, earlier, readers[:_TERMS])], readers[_TERMS:])
        extents: dict[str, Slot] = {}
        shape = self.shapes[name]
        indices = tuple(new_index(f"d{dim}", slot, extents) for dim, slot in enumerate(shape))
        target = Target(syntax.ref(name, *indices), extents)
        terms: list[Node] = [syntax.ref(part, *indices) for part in earlier]
        for stage in readers:
            terms += self.chain.terms(stage, self.gradients[stage.name], target)
        total = reduce(lambda a, b: apply("add", a, b), terms) if terms else Literal(0)
        body = Sampled(target.pattern, total) if indices else total
        stage = Stage(self._fresh(f"{name}.grad", shape), indices, body, extents)
        settings = self.settings
        if name in self.forward.sparse_grad and indices:
            settings = settings._replace(format=rows_format(len(indices)))
        self.steps.append(Step(stage, settings, like=name))
        return stage.name

    def _stored(self, part: Stage, reader: Stage, selects: bool) -> Ref:
        if (key := (part.body, part.indices, reader.name)) not in self.parts:
            name = self.parts[key] = self._fresh(f"{reader.name}.part", part.shape)
            step = Step(replace(part, name=name), self.settings, selects=selects)
            # Winners are dense only where that is no larger than the reader's result.
            if selects and part.indices and set(part.indices) <= set(reader.indices):
                step = replace(step, like=reader.name)
            elif selects and part.indices:
                step = replace(step, settings=self.settings._replace(format=CSF))
            self.steps.append(step)
        return syntax.ref(self.parts[key], *part.indices)

    def _fresh(self, name: str, shape: tuple[Slot, ...]) -> str:
        self.shapes[name := unused(name, self.shapes)] = shape
        return name


@lru_cache(maxsize=1024)
def batched(program: Program, inputs: frozenset[str]) -> Program:
    """With a leading dimension on these inputs, and on all that is computed from them."""
    slot, mapped, steps = program.slots, set(inputs), []
    index = unused("batch", (index for step in program.steps for index in step.stage.extents))

    def visit(node: Node) -> Node:
        if isinstance(node, Ref) and node.name in mapped:
            return Ref(node.name, (Affine.of(index), *node.subscripts))
        node = syntax.map_children(node, visit)
        if isinstance(node, Gather) and node.name in mapped:
            return syntax.element(node.name, index, *node.subscripts)
        return node

    for step in program.steps:
        stage, settings = step.stage, step.settings
        if mapped.isdisjoint(stage.operands) and stage.name not in program.outputs:
            steps.append(step)
            continue
        if settings.format is not None:
            format = at_rank(settings.format, len(stage.indices))
            settings = settings._replace(
                format=DENSE if is_dense(format) else with_batches(format, 0, 1)
            )
        extents = {**stage.extents, index: slot}
        stage = Stage(stage.name, (index, *stage.indices), visit(stage.body), extents)
        steps.append(replace(step, stage=stage, settings=settings, batches=step.batches + 1))
        mapped.add(stage.name)
    shapes = {name: (slot,) * (name in mapped) + shape for name, shape in program.shapes.items()}
    return replace(program, steps=tuple(steps), shapes=shapes, slots=slot + 1)
