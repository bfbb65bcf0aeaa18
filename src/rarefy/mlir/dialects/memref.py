"""`memref`: arrays that change. What it shares with `tensor` is defined there."""

from __future__ import annotations

from rarefy.base.errors import InvalidError
from rarefy.mlir.dialects.tensor import copy_into, dynamic_extents
from rarefy.mlir.ir import Frame, Meaning, measure_all, measured
from rarefy.mlir.native import memory
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Item
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.storage import check_subscripts, uniform, writable
from rarefy.mlir.types import INDEX, expect, ranked

DIALECT = Dialect()


@DIALECT.operation("memref.alloc memref.alloca", "( %sizes* ) : type(result)")
def alloc(op: Reading) -> Meaning:
    result = ranked(op.type(), "memref")
    extents = dynamic_extents(result, op.operands("sizes", INDEX))
    shape = measure_all(extents)
    return Meaning(
        [result],
        run=lambda frame: uniform(result, shape(frame)),
        emit=lambda e: [memory.scratch(e, result, e.extents(extents), cleared=True)],
        reads=measured(extents),
        pure=True,
    )


@DIALECT.operation("memref.store affine.store", "%value , %target [subscripts] : type(target)")
def store(op: Reading) -> Meaning:
    target = op.operand("target")
    found = ranked(target.type, "memref")
    value, subscripts = op.operand("value", found.element), op.extents("subscripts", found.rank)
    place = measure_all(subscripts)

    def run(frame: Frame) -> None:
        array = writable(frame[target])
        array[check_subscripts(place(frame), array.shape)] = frame[value]

    def emit(e: Emitter) -> list[Item]:
        memory.store(e, e.buffer(target), e.extents(subscripts), e.number(value))
        return []

    return Meaning([], run, emit=emit)


@DIALECT.operation("memref.copy", "%source , %target : type(source) to type(target)")
def copy(op: Reading) -> Meaning:
    return copy_into(op.operand("source"), op.operand("target"))


@DIALECT.operation("memref.get_global", "$name : type(result)")
def get_global(op: Reading) -> Meaning:
    name = op.get("name")
    if not isinstance(name, str) or name[1:] not in op.program.variables:
        raise InvalidError("expected the name of a memref.global")
    declared, array = op.program.variables[name[1:]]
    expect(op.type(), declared)
    return Meaning(
        [declared], lambda _: array, emit=lambda e: [e.boundary.array(lambda _: array)], pure=True
    )
