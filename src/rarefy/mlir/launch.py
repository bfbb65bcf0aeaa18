"""A nest as a step of the driver. All that does not depend on the data is worked out ahead."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from rarefy.compiler.algebra.syntax import Gather, Program, Ref, reduced, subscripts, walk
from rarefy.core.kernels import build
from rarefy.mlir.extremes import has_position
from rarefy.mlir.fusion import Draft
from rarefy.mlir.ir import Extent, Frame, Operation, Run, Value, measure, measure_all, measured
from rarefy.mlir.native.nests import can_run_in_order, in_order
from rarefy.mlir.nests import Nest
from rarefy.mlir.options import Options
from rarefy.mlir.source import InexpressibleError
from rarefy.mlir.storage import as_type, writable
from rarefy.mlir.types import INDEX, Shaped


def prepare(operation: Operation, options: Options) -> tuple[Run, Sequence[Value]]:
    """How to compute the results, and the values that this reads."""
    nest = operation.meaning.nest
    assert nest
    try:
        run, reads = _prepare_outputs(operation, nest, options)
        if not operation.has_effects:
            return run, reads
        check, checked = _prepare_assertions(operation, nest, options)
    except InexpressibleError as refusal:
        if not can_run_in_order(operation):
            raise
        return in_order(operation, nest, refusal)
    return lambda frame: check(frame) or run(frame), reads + checked


def _prepare_outputs(operation: Operation, nest: Nest, options: Options) -> tuple[Run, list[Value]]:
    # A softmax finds a maximum with its index, and never reads the index.
    unread = [n for n, result in enumerate(operation.results) if not result.users]
    prepared: list[tuple[Run, list[Value]]] = [
        (lambda _: None, [])
        if n in unread and len(unread) < len(nest.outputs)
        else _prepare_output(operation, nest, n, options)
        for n in range(len(nest.outputs))
    ]
    runs = [run for run, _ in prepared]
    reads = [value for _, found in prepared for value in found]
    if len(operation.results) == 1:
        return runs[0], reads
    if operation.results:
        return lambda frame: [run(frame) for run in runs], reads
    memrefs = [output.initial for output in nest.outputs if output.initial]

    def store(frame: Frame) -> None:
        for memref, found in zip(memrefs, [run(frame) for run in runs], strict=True):
            writable(frame[memref])[...] = found

    return store, [*reads, *memrefs]


def _prepare_output(
    operation: Operation, nest: Nest, number: int, options: Options
) -> tuple[Run, list[Value]]:
    draft, result, shape = Draft(operation), nest.outputs[number].type, nest.shape(number)
    draft.define(operation, number)
    run, reads = _launcher(draft, result, options)
    if (initial := nest.outputs[number].initial) and has_position(draft.statements[-1].body):
        run = partial(_unless_empty, measure_all(nest.extents), run, initial)
        reads += [initial, *measured(nest.extents)]
    if finish := _finisher(result, shape, len(draft.statements[-1].indices)):
        return lambda frame: finish(frame, run(frame)), reads + measured(shape)
    return run, reads


def _unless_empty(extents: Run, run: Run, initial: Value, frame: Frame) -> Any:
    """`argmax` refuses to look at nothing, where MLIR leaves the output as it was."""
    return frame[initial] if 0 in extents(frame) else run(frame)


def _prepare_assertions(
    operation: Operation, nest: Nest, options: Options
) -> tuple[Run, list[Value]]:
    draft, extents = Draft(operation), measure_all(nest.extents)
    assertions = draft.define_failure(operation)
    run, reads = _launcher(draft, Shaped("tensor", (), INDEX), options)

    def check(frame: Frame) -> None:
        if 0 not in extents(frame) and (number := int(run(frame))) < len(assertions):
            assertion, message = assertions[number]
            raise assertion.place.error(f"{assertion.name}: {message}")

    return check, reads + measured(nest.extents)


def _launcher(draft: Draft, result: Shaped, options: Options) -> tuple[Run, list[Value]]:
    program = draft.program
    nodes = [node for statement in program for node in walk(statement.body)]
    mentioned = {node.name for node in nodes if isinstance(node, Ref | Gather)}
    mentioned |= {index for node in nodes for s in subscripts(node) for index in s.indices}
    operands = [(name, value) for value, name in draft.operands.items() if name in mentioned]
    offsets = {name: extent for extent, name in draft.offsets.items() if name in mentioned}
    stated = _stated_sizes(draft, program)
    agreed = [extent for found in draft.agreements for extent in (found.first, found.second)]
    extents = [*agreed, *offsets.values(), *stated.values()]

    checks = [(measure(a.first), measure(a.second), a.check) for a in draft.agreements]
    numbers = [(name, measure(extent)) for name, extent in offsets.items()]
    sizes = [(name, measure(extent)) for name, extent in stated.items()]

    @cache
    def kernel() -> Callable[..., Any]:
        return build(
            program,
            format=result.encoding.format if result.encoding else "dense",
            dtype=result.element.dtype,
            threads=options.threads,
            vector_width=options.vector_width,
            reassociate=options.reassociate,
        )

    def run(frame: Frame) -> Any:
        for first, second, check in checks:
            check(first(frame), second(frame))
        arguments = {}
        for name, value in operands:
            arguments[name] = frame[value]
        for name, read in numbers:
            arguments[name] = read(frame)
        if sizes:
            arguments["sizes"] = {name: read(frame) for name, read in sizes}
        return kernel()(**arguments)

    return run, [value for _, value in operands] + measured(extents)


def _stated_sizes(draft: Draft, program: Program) -> dict[str, Extent]:
    """The extents that rarefy would not find from the operands' shapes. Stating one costs time."""
    operands = {name: value for value, name in draft.operands.items()}
    agreed = {(found.first, found.second) for found in draft.agreements}
    stated: dict[str, Extent] = {}
    for statement in program:
        nodes = list(walk(statement.body))
        bound = [index for node in nodes for index in reduced(node)]
        sides = [
            side
            for node in nodes
            if isinstance(node, Ref) and node.name in operands and node.subscripts
            for side in zip(node.subscripts, operands[node.name].extents, strict=True)
        ]
        for index in (*statement.indices, *bound):
            extent = draft.sizes[index]
            implied = [
                subscript.bare and (side == extent or (extent, side) in agreed)
                for subscript, side in sides
                if index in subscript.indices
            ]
            if not (implied and all(implied)):
                stated[index] = extent
    return stated


def _finisher(
    result: Shaped, extents: Sequence[Extent], computed_rank: int
) -> Callable[[Frame, Any], Any] | None:
    """What turns the kernel's result into a value of its type, where the two differ."""
    if result.encoding:
        return None if result.encoding.has_gaps else lambda _, found: as_type(found, result)
    if computed_rank == result.rank > 0:
        return None
    shape = measure_all(extents)
    return lambda frame, found: np.reshape(np.asarray(found), shape(frame))
