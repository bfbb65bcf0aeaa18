"""A `linalg` operation on dense operands as plain loops, for a region that no kernel can express.

A running sum, or a mean and a variance that are updated together, depends on the order of the
steps. These loops keep MLIR's order.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rarefy.base.errors import RarefyError
from rarefy.loops import values as v
from rarefy.mlir.ir import Frame, Operation, Run, Value, measured
from rarefy.mlir.native import memory
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.entry import compiled
from rarefy.mlir.native.flow import nested
from rarefy.mlir.native.items import Buffer, Item, word
from rarefy.mlir.nests import Nest, Subscripts


def can_run_in_order(operation: Operation) -> bool:
    _, *inner = operation.walk()
    has_region = operation.name.startswith("linalg.") and bool(operation.blocks)
    return has_region and operation.is_dense and all(found.meaning.emit for found in inner)


def in_order(operation: Operation, nest: Nest, refusal: RarefyError) -> tuple[Run, list[Value]]:
    """How to compute the results, and the values that this reads."""

    def refuse(_: Frame) -> None:
        raise refusal

    agreed = [extent for found in nest.agreements for extent in (found.first, found.second)]
    run = compiled(operation, partial(_emit, operation, nest), operation.results, refuse)
    return run, _reads(operation) + measured([*nest.extents, *agreed])


def _reads(operation: Operation) -> list[Value]:
    """The values from outside."""
    operations = list(operation.walk())
    blocks = [block for op in operations for block in op.blocks]
    inner = {value for op in operations for value in op.results}
    inner |= {value for block in blocks for value in block.arguments}
    found = [value for op in operations for value in (*op.operands, *(op.meaning.reads or ()))]
    found += [value for block in blocks for value in block.yielded]
    return [value for value in found if value not in inner]


def _emit(operation: Operation, nest: Nest, e: Emitter) -> list[Item]:
    for agreement in nest.agreements:
        first, second = e.extents([agreement.first, agreement.second])
        e.check(first.eq(second), agreement.check, first, second)
    (block,) = operation.blocks
    outputs = [(found.initial, found.subscripts) for found in nest.outputs if found.initial]
    targets = [(e.take(value), subscripts) for value, subscripts in outputs]
    operands = [(e[found.value], found.subscripts) for found in nest.inputs] + targets
    bounds = [(word(0), extent, word(1)) for extent in e.extents(nest.extents)]
    with nested(e, bounds or [(word(0), word(1), word(1))]) as counters:
        e.counters = counters[: len(bounds)]
        elements = [
            memory.load(e, item, _place(e, subscripts), item.dtype)
            if isinstance(item, Buffer)
            else item
            for item, subscripts in operands[: len(block.arguments)]
        ]
        e.run(block, elements)
        for (target, subscripts), value in zip(targets, block.yielded, strict=True):
            assert isinstance(target, Buffer)
            memory.store(e, target, _place(e, subscripts), e.number(value))
    return [target for target, _ in targets[: len(operation.results)]]


def _place(e: Emitter, subscripts: Subscripts) -> Sequence[v.Value]:
    return [
        sum((e.counters[loop] * step for loop, step in found.terms), word(found.constant))
        for found in subscripts
    ]
