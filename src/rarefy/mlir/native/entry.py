"""A loop as a step of the driver: compiled when it first runs, or else interpreted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rarefy.loops.values import known
from rarefy.mlir.ir import Frame, Operation, Run, Value
from rarefy.mlir.native.boundary import Call, Compiled
from rarefy.mlir.native.emitter import Emitter, resolved
from rarefy.mlir.native.items import Item, NotCompilableError

Emit = Callable[[Emitter], Sequence[Item]]


def compiled(operation: Operation, emit: Emit, results: Sequence[Value], otherwise: Run) -> Run:
    """Gives `results` as a `Run` does. `otherwise` runs in its place if `emit` refuses."""
    variants: list[Compiled] = []  # for arrays with different layouts
    refused = False

    def run(frame: Frame) -> Any:
        nonlocal refused
        while not refused:
            for variant in variants:
                if (found := variant.run(frame)) is not None:
                    return found[0] if len(found) == 1 else found
            try:
                variants.append(_compile(operation, emit, results, frame))
            except NotCompilableError:
                refused = True
        return otherwise(frame)

    return run


def _compile(operation: Operation, emit: Emit, results: Sequence[Value], frame: Frame) -> Compiled:
    e = Emitter(operation, frame)
    sent = list(map(e.sent, results, emit(e)))
    for write in e.at_end:
        write()
    # The oldest insertions have no result, and change the tensor that they name.
    tensors = [(value, known(item.origin) or 0) for value, item in e.tensors.items()]

    def finish(call: Call, *given: Any) -> None:
        call.results = resolved(call, results, given)
        for value, origin in tensors:
            call.frame[value] = call.objects[origin]

    if results or tensors:
        e.request(finish, sent)
    return e.boundary.compiled()
