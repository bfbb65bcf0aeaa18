"""Calls and conditions: `func`, `scf` without its loops, and `cf.assert`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.loops import values as v
from rarefy.mlir import externals, limits
from rarefy.mlir.ir import Block, Frame, Function, Meaning, Value
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.flow import first_of
from rarefy.mlir.native.items import Item
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.scalars import literal
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, compute, negated, zero
from rarefy.mlir.types import I1, INDEX, Shaped, Type, expect_all

DIALECT = Dialect()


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

    # The oldest insertions have no result, and change their caller's tensor.
    changeable = [n for n, a in enumerate(arguments) if getattr(a.type, "encoding", None)]

    def run(frame: Frame) -> list[Any]:
        own: Frame = {}
        results = function.body.run(own, given := [frame[argument] for argument in arguments])
        for position in changeable:
            if (found := own[function.body.arguments[position]]) is not given[position]:
                frame[arguments[position]] = found
        for position in function.in_place:
            for result, yielded in zip(results, function.body.yielded, strict=True):
                if _overwrites(yielded, function, position):
                    frame[arguments[position]] = result
        return results

    def emit(e: Emitter) -> Sequence[Item]:
        if function.body in e.callees or len(e.callees) == limits.INLINED_CALLS:
            return e.interpreted()
        e.callees.append(function.body)
        e.run(function.body, [e[argument] for argument in arguments])
        e.callees.pop()
        return [e[value] for value in function.body.yielded]

    return with_regions(function.results, run, emit=emit)


def _overwrites(result: Value, function: Function, position: int) -> bool:
    """Older programs read a sparse `linalg.inplaceable` argument again, and expect the change."""
    parameter, nest = function.body.arguments[position], result.meaning.nest
    is_sparse = isinstance(parameter.type, Shaped) and parameter.type.encoding is not None
    return is_sparse and nest is not None and [o.initial for o in nest.outputs] == [parameter]


@DIALECT.operation("scf.if", "%condition << -> types(result) >> {then} << else {otherwise} >>")
def scf_if(op: Reading) -> Meaning:
    condition, types = op.operand("condition", I1), op.types()
    require(op.has("otherwise") or not types, "results need an else region")
    then = op.block("then", [], types)
    otherwise = op.block("otherwise", [], types) if op.has("otherwise") else Block([])

    def term(body: Body) -> list[Term]:
        taken = body[condition]
        pairs = zip(body.run_if(taken, then), body.run_if(negated(taken), otherwise), strict=True)
        return [compute("arith.select", body[condition], *pair) for pair in pairs]

    def emit(e: Emitter) -> list[Item]:
        return _branch(e, [(e.real(condition), then), (v.TRUE, otherwise)])

    return with_regions(
        types, lambda f: (then if f[condition] else otherwise).run(f), emit=emit, term=term
    )


def _branch(e: Emitter, cases: Sequence[tuple[v.Value, Block]]) -> list[Item]:
    return first_of(e, [(condition, partial(e.outcome, block)) for condition, block in cases])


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
        numbers = (Term(literal(number, INDEX), INDEX) for number in cases)
        tests = [compute("arith.cmpi eq", body[selector], n, result=I1) for n in numbers]
        chosen = body.run_if(
            negated(reduce(partial(compute, "arith.ori"), tests, zero(I1))), otherwise
        )
        for test, block in zip(tests, cases.values(), strict=True):
            pairs = zip(body.run_if(test, block), chosen, strict=True)
            chosen = [compute("arith.select", test, *pair) for pair in pairs]
        return chosen

    def emit(e: Emitter) -> list[Item]:
        tested = [(e.real(selector).eq(number), block) for number, block in cases.items()]
        return _branch(e, [*tested, (v.TRUE, otherwise)])

    return with_regions(
        types, lambda f: cases.get(int(f[selector]), otherwise).run(f), emit=emit, term=term
    )


@DIALECT.operation("scf.execute_region", "<< -> types(result) >> {body}")
def execute_region(op: Reading) -> Meaning:
    body = op.block("body", [], op.types())
    return with_regions(op.types(), body.run, emit=lambda e: e.outcome(body))


@DIALECT.operation("cf.assert", "%condition , $message")
def assertion(op: Reading) -> Meaning:
    condition, message = op.operand("condition", I1), op.get("message")
    require(isinstance(message, str), "expected a message")

    def emit(e: Emitter) -> list[Item]:
        e.require(e.real(condition), message)
        return []

    def term(body: Body) -> list[Term]:
        body.failures.append((negated(body[condition]), op.operation, message))
        return []

    return Meaning([], lambda frame: require(frame[condition], message), emit=emit, term=term)
