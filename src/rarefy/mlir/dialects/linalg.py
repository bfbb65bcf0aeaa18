"""The `linalg` operations that have a region, and `fill`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rarefy.base.dtypes import convert
from rarefy.base.errors import InvalidError
from rarefy.mlir import tree
from rarefy.mlir.ir import Frame, Meaning, Value, measure_all, measured
from rarefy.mlir.maps import AffineMap
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Item
from rarefy.mlir.nests import Input, Output, Step, Subscripts, kernel, loops
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.scalars import FORMULAS
from rarefy.mlir.source import require
from rarefy.mlir.storage import uniform, writable
from rarefy.mlir.types import INDEX, element_of, expect, expect_all, is_a, ranked, scalar

DIALECT = Dialect()

OPERANDS = "<< ins ( %inputs* : types(inputs) ) >> outs ( %outputs* : types(outputs) )"
RESULTS = "<< -> types(result) >>"


def structured(op: Reading, count: int, maps: Sequence[Subscripts], step: Step) -> Meaning:
    """The meaning of an operation with `ins` and `outs`, given a map for each of them."""
    inputs, outputs = op.operands("inputs"), op.operands("outputs")
    given = len(inputs) + len(outputs)
    require(outputs and given == len(maps), f"expected {len(maps)} operands, found {given}")
    meaning = kernel(
        count,
        list(map(Input, inputs, maps)),
        [
            Output(ranked(value.type, "tensor", "memref"), subscripts, value)
            for value, subscripts in zip(outputs, maps[len(inputs) :], strict=True)
        ],
        step,
    )
    if op.has("result"):
        expect_all(op.types(), list(meaning.results), "results")
    return meaning


def indexing_maps(written: Any) -> tuple[int, list[Subscripts]]:
    """The number of loops, and each operand's subscripts."""
    valid = isinstance(written, list) and all(isinstance(m, AffineMap) for m in written)
    require(valid and written, "indexing_maps must be a list of affine maps")
    count = written[0].dimensions
    require(all(m.dimensions == count for m in written), "the maps differ in their dimensions")
    return count, [found.subscripts() for found in written]


def output_rank(op: Reading) -> int:
    require(op.operands("outputs"), "expected an output")
    return ranked(op.operand("outputs").type, "tensor", "memref").rank


def without(rank: int, dimensions: Sequence[int]) -> Subscripts:
    valid = len(set(dimensions)) == len(dimensions) and set(dimensions) <= set(range(rank))
    require(valid, f"{list(dimensions)} are not distinct dimensions of a rank of {rank}")
    return loops(*(d for d in range(rank) if d not in dimensions))


@DIALECT.operation("linalg.generic", f"{OPERANDS} << attrs = >> {{body}} {RESULTS}")
def generic(op: Reading) -> Meaning:
    count, maps = indexing_maps(op.get("indexing_maps"))
    iterators = op.get("iterator_types")
    valid = isinstance(iterators, list) and len(iterators) == count
    valid = valid and all(kind in ("parallel", "reduction", "window") for kind in iterators)
    require(valid, f"iterator_types must say parallel or reduction for each of {count} loops")
    return structured(op, count, maps, _region(op, op.operands("inputs") + op.operands("outputs")))


def _region(
    op: Reading,
    operands: Sequence[Value],
    names: Sequence[str] | None = None,
    region: str | tree.Region = "body",
) -> Step:
    arguments = [element_of(value.type) for value in operands]
    results = [element_of(value.type) for value in op.operands("outputs")]
    block = op.block(region, arguments, results, names)
    return lambda body, elements: body.run(block, elements[: len(operands)])


def _named_body(op: Reading, operands: Sequence[Value]) -> Step:
    """A region after a list of its arguments, or one scalar operation in braces."""
    if op.has("body"):
        expect_all(op.types("arguments"), [element_of(v.type) for v in operands], "arguments")
        return _region(op, operands, op.get("arguments"))
    name = next((name for name in FORMULAS if op.has(name)), None)
    if name is None:
        raise InvalidError("expected a region, or one arithmetic operation in braces")
    require(len(op.operands("outputs")) == 1, "expected one output")
    # The region that the braces stand for. A reduction's operation takes the output first.
    place, result = op.operation.place, element_of(op.operand("outputs").type)
    given = [tree.Parameter(f"%{n}", element_of(v.type), {}) for n, v in enumerate(operands)]
    taken = given[::-1] if op.name == "linalg.reduce" else given
    uses = tuple(tree.Item("value", found.name, place) for found in taken)
    types = tree.Signature(tuple(found.type for found in taken), (result,))
    applied = tree.Generic((("%r", 1),), name, uses, {}, (), types, place)
    outcome = (tree.Item("value", "%r", place),)
    yielded = tree.Generic(
        (), "linalg.yield", outcome, {}, (), tree.Signature((result,), ()), place
    )
    return _region(op, operands, region=tree.Region(tuple(given), (applied, yielded)))


_BODY = "<< ( typed(arguments) ) {body} >>"


@DIALECT.operation("linalg.map", f"{OPERANDS} {_BODY}")
def linalg_map(op: Reading) -> Meaning:
    rank, inputs = output_rank(op), op.operands("inputs")
    # Later releases pass the output's element too.
    passed = inputs + op.operands("outputs") if len(op.types("arguments")) > len(inputs) else inputs
    return structured(op, rank, [loops(*range(rank))] * (len(inputs) + 1), _named_body(op, passed))


@DIALECT.operation("linalg.reduce", f"{OPERANDS} dimensions = [dimensions] {_BODY}")
def reduce(op: Reading) -> Meaning:
    inputs, outputs, reduced = (
        op.operands("inputs"),
        op.operands("outputs"),
        op.integers("dimensions"),
    )
    rank = output_rank(op) + len(reduced)
    maps = [loops(*range(rank))] * len(inputs) + [without(rank, reduced)] * len(outputs)
    return structured(op, rank, maps, _named_body(op, inputs + outputs))


@DIALECT.operation("linalg.index", "$loop : type(result)")
def index(op: Reading) -> Meaning:
    expect(op.type(), INDEX)
    loop = op.number(2**31, "loop")

    def emit(e: Emitter) -> list[Item]:
        require(loop < len(e.counters), f"there is no loop {loop}")
        return [e.counters[loop]]

    return Meaning([INDEX], emit=emit, term=lambda body: [body.index(loop)])


@DIALECT.operation(
    "linalg.fill",
    f"ins ( %value : type(value) ) outs ( %output : type(output) ) {RESULTS}",
    f"( %value , %output ) : type(value) , type(output) {RESULTS}",
)
def fill(op: Reading) -> Meaning:
    value, output = op.operand("value"), op.operand("output")
    target = ranked(output.type, "tensor", "memref")
    dtype, same = target.element.dtype, scalar(value.type) == target.element
    expect_all(op.types(), [target] if is_a(target, "tensor") else [], "results")
    if is_a(target, "memref"):
        return Meaning([], lambda frame: writable(frame[output]).fill(convert(frame[value], dtype)))
    shape = measure_all(output.extents)

    def run(frame: Frame) -> Any:
        return uniform(target, shape(frame), convert(frame[value], dtype))

    reads = [value, *measured(output.extents)]
    meaning = Meaning([target], run, reads=reads, pure=True, extents=output.extents)
    constant = value.meaning.uniform
    if not same or (target.encoding and (constant is None or constant)):
        return meaning
    return replace(meaning, uniform=value)
