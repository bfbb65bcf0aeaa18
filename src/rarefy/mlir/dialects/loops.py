"""The loops of `scf` and `affine`. Each is compiled if it can be, and else interpreted."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rarefy.compiler.algebra.affine import Affine
from rarefy.loops import numbers
from rarefy.loops import values as v
from rarefy.mlir.dialects.control import with_regions
from rarefy.mlir.ir import Block, Extent, Frame, Meaning, extent_of, measure_all
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.flow import Carried, counted, nested
from rarefy.mlir.native.items import Item
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.types import I1, INDEX, Type, scalar

DIALECT = Dialect()

_SHORT, _COPIES = 8, 4  # a loop of so few operations is unrolled, into so many copies
_CARRIED = "<< iter_args ( bind(carried) ) -> types(carried) >>"


@DIALECT.operation(
    "scf.for", f"new(counter) = %low to %high step %by {_CARRIED} << : type(low) >> {{body}}"
)
def scf_for(op: Reading) -> Meaning:
    counter = op.type("low") if op.has_type("low") else INDEX
    require(not op.has("unsignedCmp"), "an unsigned loop is not supported")
    require(scalar(counter).family == "integer", f"a loop cannot count in {counter}")
    return _loop(
        op, [extent_of(op.operand(name, counter)) for name in ("low", "high", "by")], counter
    )


@DIALECT.operation(
    "affine.for",
    *(
        f"new(counter) = {low}low to {high}high << step $by >> {_CARRIED} {{body}}"
        for low, high in itertools.product("%$", repeat=2)
    ),
)
def affine_for(op: Reading) -> Meaning:
    def bound(name: str) -> Extent:
        if op.operands(name):
            return extent_of(op.operand(name, INDEX))
        return Affine((), op.number(2**63, name) if op.has(name) else 1)

    return _loop(op, list(map(bound, ("low", "high", "by"))), INDEX)


def _loop(op: Reading, extents: Sequence[Extent], counter: Type) -> Meaning:
    carried, types = op.operands("carried"), op.types("carried")
    names = [*op.get("counter", []), *op.get("carried_names", [])]
    body = op.block("body", [counter, *types], types, names)
    bounds, dtype = measure_all(extents), scalar(counter).dtype

    def run(frame: Frame) -> list[Any]:
        values = [frame[value] for value in carried]
        for count in _range(*bounds(frame)):
            values = body.run(frame, [dtype.type(count), *values])
        return values

    def emit(e: Emitter) -> list[Item]:
        low, high, step = _bounds(e, extents)
        values = Carried(e, list(map(e.take, carried)))
        with counted(e, low, high, step, copies=_COPIES if _is_short(body) else 1) as count:
            values.set(e.outcome(body, [numbers.convert(count, dtype), *values.get()]))
        return values.get()

    return with_regions(types, run, emit=emit, repeats=True)


def _is_short(body: Block) -> bool:
    plain = not any(op.blocks or op.name == "func.call" for op in body.operations)
    return plain and len(body.operations) <= _SHORT


def _range(low: int, high: int, step: int) -> range:
    require(step > 0, f"the step is {step}, but must be positive")
    return range(low, high, step)


def _bounds(e: Emitter, extents: Sequence[Extent]) -> list[v.Value]:
    bounds = e.extents(extents)
    e.check(bounds[2] > 0, _range, *bounds)
    return bounds


@DIALECT.operation(
    "scf.parallel", "( new(counters) ) = ( %low* ) to ( %high* ) step ( %by* ) {body}"
)
def parallel(op: Reading) -> Meaning:
    given = [list(map(extent_of, op.operands(name, INDEX))) for name in ("low", "high", "by")]
    rank = len(given[0])
    require(all(len(found) == rank for found in given), "expected bounds for each counter")
    body = op.block("body", [INDEX] * rank, [], op.get("counters"))
    extents = list(zip(*given, strict=True))
    bounds = list(map(measure_all, extents))

    def run(frame: Frame, counts: Sequence[Any] = ()) -> None:
        if len(counts) == rank:
            body.run(frame, counts)
            return
        for count in _range(*bounds[len(counts)](frame)):
            run(frame, [*counts, np.int64(count)])

    def emit(e: Emitter) -> list[Item]:
        with nested(e, [_bounds(e, found) for found in extents]) as counts:
            e.run(body, counts)
        return []

    return Meaning([], run, emit=emit, repeats=True)


@DIALECT.operation(
    "scf.while", "<< ( bind(carried) ) >> : types(carried) -> types(result) {before} do {after}"
)
def scf_while(op: Reading) -> Meaning:
    carried, types = op.operands("carried"), op.types("carried")
    require(len(carried) == len(types), "expected a value for each type")
    before = op.block("before", types, [I1, *op.types()], op.get("carried_names", []))
    after = op.block("after", op.types(), types)

    def run(frame: Frame) -> list[Any]:
        values = [frame[value] for value in carried]
        while True:
            going, *values = before.run(frame, values)
            if not going:
                return values
            values = after.run(frame, values)

    def emit(e: Emitter) -> list[Item]:
        values, passed = Carried(e, list(map(e.take, carried))), Carried(e)
        with e.code.repeat() as done, e.round():
            passed.set(e.outcome(before, values.get())[1:])
            with e.code.when(~e.real(before.yielded[0])):
                e.code.leave(done)
            values.set(e.outcome(after, passed.get()))
        return passed.get()

    return with_regions(op.types(), run, emit=emit, repeats=True)
