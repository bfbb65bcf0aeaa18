"""Calls, loops and conditions: `func`, `scf`, and the like from `affine` and `cf`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.mlir import externals
from rarefy.mlir.ir import Block, Extent, Frame, Function, Meaning, Value, extent_of, measure_all
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.scalars import literal
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, compute
from rarefy.mlir.types import I1, INDEX, Shaped, Type, expect_all, scalar

DIALECT = Dialect()

_CARRIED = "<< iter_args ( bind(carried) ) -> types(carried) >>"


def with_regions(
    results: Sequence[Type], run: Callable[[Frame], list[Any]], **more: Any
) -> Meaning:
    """The meaning of an operation that hands values to regions and gets a list back."""
    single = len(results) == 1
    return Meaning(
        results, (lambda f: run(f)[0]) if single else run, passes_insertions=True, **more
    )


@DIALECT.operation("func.call", "$callee ( %arguments* ) : types(arguments) -> types(result)")
def call(op: Reading) -> Meaning:
    name, arguments = op.get("callee"), op.operands("arguments")
    function = op.program.functions.get(name[1:]) if isinstance(name, str) else None
    if function is None:
        raise InvalidError(f"{name if isinstance(name, str) else 'the callee'} is not defined")
    expect_all(op.types("arguments"), function.parameters, f"{name}'s arguments")
    expect_all(op.types(), function.results, f"{name}'s results")
    if not function.defined:
        external = externals.resolve(function)
        return Meaning(function.results, lambda f: external(*[f[a] for a in arguments]))

    def run(frame: Frame) -> list[Any]:
        results = function.body.run({}, [frame[argument] for argument in arguments])
        for position in function.in_place:
            for result, yielded in zip(results, function.body.yielded, strict=True):
                if _overwrites(yielded, function, position):
                    frame[arguments[position]] = result
        return results

    return with_regions(function.results, run)


def _overwrites(result: Value, function: Function, position: int) -> bool:
    """Older programs read a sparse `linalg.inplaceable` argument again, and expect the change."""
    parameter, nest = function.body.arguments[position], result.meaning.nest
    is_sparse = isinstance(parameter.type, Shaped) and parameter.type.encoding is not None
    return is_sparse and nest is not None and [o.initial for o in nest.outputs] == [parameter]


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
    bounds, number = measure_all(extents), scalar(counter).dtype.type

    def run(frame: Frame) -> list[Any]:
        values = [frame[value] for value in carried]
        for count in _range(*bounds(frame)):
            values = body.run(frame, [number(count), *values])
        return values

    return with_regions(types, run)


def _range(low: int, high: int, step: int) -> range:
    require(step > 0, f"the step is {step}, but must be positive")
    return range(low, high, step)


@DIALECT.operation(
    "scf.parallel", "( new(counters) ) = ( %low* ) to ( %high* ) step ( %by* ) {body}"
)
def parallel(op: Reading) -> Meaning:
    bounds = [op.operands(name, INDEX) for name in ("low", "high", "by")]
    rank = len(bounds[0])
    require(all(len(found) == rank for found in bounds), "expected bounds for each counter")
    body = op.block("body", [INDEX] * rank, [], op.get("counters"))

    def nested(frame: Frame, counts: list[Any]) -> None:
        if len(counts) == rank:
            body.run(frame, counts)
            return
        for count in _range(*(int(frame[found[len(counts)]]) for found in bounds)):
            nested(frame, [*counts, np.int64(count)])

    return Meaning([], lambda frame: nested(frame, []))


@DIALECT.operation("scf.if", "%condition << -> types(result) >> {then} << else {otherwise} >>")
def scf_if(op: Reading) -> Meaning:
    condition, types = op.operand("condition", I1), op.types()
    require(op.has("otherwise") or not types, "results need an else region")
    then = op.block("then", [], types)
    otherwise = op.block("otherwise", [], types) if op.has("otherwise") else Block([])

    def term(body: Body) -> list[Term]:
        # Nothing in a kernel traps or has an effect, so both branches may be computed.
        pairs = zip(body.run(then), body.run(otherwise), strict=True)
        return [compute("arith.select", body[condition], *pair) for pair in pairs]

    return with_regions(types, lambda f: (then if f[condition] else otherwise).run(f), term=term)


@DIALECT.operation(
    "scf.index_switch", "%selector << -> types(result) >> cases(cases) default {otherwise}"
)
def index_switch(op: Reading) -> Meaning:
    selector, types, cases = op.operand("selector", INDEX), op.types(), {}
    for (number, *more), region in op.get("cases"):
        valid = isinstance(number, int) and -(2**63) <= number < 2**63 and not more
        require(valid and number not in cases, "each case needs an integer of its own")
        cases[number] = op.block(region, [], types)
    otherwise = op.block("otherwise", [], types)

    def term(body: Body) -> list[Term]:
        chosen = body.run(otherwise)
        for number, block in cases.items():
            case = Term(literal(number, INDEX), INDEX)
            matches = compute("arith.cmpi eq", body[selector], case, result=I1)
            pairs = zip(body.run(block), chosen, strict=True)
            chosen = [compute("arith.select", matches, *pair) for pair in pairs]
        return chosen

    return with_regions(types, lambda f: cases.get(int(f[selector]), otherwise).run(f), term=term)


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

    return with_regions(op.types(), run)


@DIALECT.operation("scf.execute_region", "<< -> types(result) >> {body}")
def execute_region(op: Reading) -> Meaning:
    return with_regions(op.types(), op.block("body", [], op.types()).run)


@DIALECT.operation("cf.assert", "%condition , $message")
def assertion(op: Reading) -> Meaning:
    condition, message = op.operand("condition", I1), op.get("message")
    require(isinstance(message, str), "expected a message")
    return Meaning([], lambda frame: require(frame[condition], message))
