"""Operations to steps. Going backwards, a kernel absorbs its producers before they are reached."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rarefy.base.errors import NoMemoryError, RarefyError
from rarefy.mlir.insertions import Insertions
from rarefy.mlir.ir import Block, Frame, Operation, Run, Value
from rarefy.mlir.launch import prepare
from rarefy.mlir.literals import check_size
from rarefy.mlir.native.entry import compiled
from rarefy.mlir.options import Options
from rarefy.mlir.types import Shaped


def schedule(block: Block, options: Options, needed: set[Value]) -> None:
    needed.update(block.yielded)
    for operation in reversed(block.operations):
        meaning = operation.meaning
        with operation.place.blamed(operation.name):
            if meaning.nest:
                run, reads = prepare(operation, options)
            elif meaning.run:
                run = meaning.run
                reads = operation.operands if meaning.reads is None else meaning.reads
            else:
                raise operation.place.error(f"{operation.name} must be inside a linalg operation")
        if meaning.pure and not operation.has_effects and needed.isdisjoint(operation.results):
            operation.unused = True
            continue
        if meaning.holds:
            with operation.place.blamed(operation.name):
                check_size(meaning.holds)
        needed.update(reads)
        for inner in () if meaning.nest else operation.blocks:
            schedule(inner, options, needed)
        if meaning.repeats and meaning.emit:
            run = compiled(operation, meaning.emit, operation.results, otherwise=run)
        operation.step, operation.reads = _step(operation, run, reads), reads
        block.steps.append(operation.step)
    block.steps.reverse()


def _step(operation: Operation, run: Run, reads: Sequence[Value]) -> Callable[[Frame], None]:
    results = operation.results
    result = results[0] if len(results) == 1 else None
    tensors = [] if operation.meaning.passes_insertions else list(filter(_may_be_pending, reads))

    def step(frame: Frame) -> None:
        try:
            for value in tensors:
                if type(frame[value]) is Insertions:
                    frame[value] = frame[value].finish()
            found = run(frame)
        except RarefyError as error:
            raise operation.place.blame(error, operation.name) from None
        except MemoryError:
            raise operation.place.error(f"{operation.name}: out of memory", NoMemoryError) from None
        if result:
            frame[result] = found
        elif results:
            frame.update(zip(results, found, strict=True))

    return step


def _may_be_pending(value: Value) -> bool:
    if not isinstance(value.type, Shaped) or value.type.container != "tensor":
        return False
    # The oldest insertions change a sparse tensor wherever it came from.
    return bool(value.type.encoding) or not value.producer or value.meaning.passes_insertions
