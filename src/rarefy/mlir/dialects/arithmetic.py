"""`arith`, `math` and `complex`, on scalars, on vectors and on whole tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rarefy.mlir import scalars
from rarefy.mlir.evaluation import evaluator
from rarefy.mlir.ir import Meaning, Value
from rarefy.mlir.native.arithmetic import computed
from rarefy.mlir.nests import Input, Output, kernel, loops
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.source import require
from rarefy.mlir.terms import Term, compute
from rarefy.mlir.types import I1, INDEX, Scalar, Shaped, Type, element_of, is_a, ranked

DIALECT = Dialect()


@DIALECT.operation(" ".join(scalars.UNIFORM), "%operands* << exact >> : type(common)")
def same_type(op: Reading) -> Meaning:
    return _elementwise(op.name, op.operands("operands", op.type("common")), op.type("common"))


@DIALECT.operation(" ".join([*scalars.TESTS, *scalars.PARTS]), "%operands* : type(common)")
def test_or_part(op: Reading) -> Meaning:
    common = op.type("common")
    element = element_of(common)
    is_part = op.name in scalars.PARTS and element.family == "complex"
    result = _with_element(common, element.part if is_part else I1)
    return _elementwise(op.name, op.operands("operands", common), result)


@DIALECT.operation("arith.cmpi arith.cmpf", "?predicate , %operands* : type(common)")
def compare(op: Reading) -> Meaning:
    name, common = f"{op.name} {op.get('predicate')}", op.type("common")
    require(name in scalars.COMPARISONS, f"{op.get('predicate')} is not one of its predicates")
    return _elementwise(name, op.operands("operands", common), _with_element(common, I1))


@DIALECT.operation(" ".join(scalars.CASTS), "%source : type(source) to type(result)")
def cast(op: Reading) -> Meaning:
    _, family, widening = scalars.CASTS[op.name]
    source, target = element_of(op.type("source")), element_of(op.type())
    change = (target.bits > source.bits) - (target.bits < source.bits)
    valid = family in (None, target.family) and widening in (None, change)
    valid &= (INDEX in (source, target)) == op.name.startswith("arith.index_cast")
    valid &= "complex" not in (source.family, target.family)
    require(valid, f"this cannot cast {source} to {target}")
    return _elementwise(op.name, op.operands("source"), op.type())


@DIALECT.operation("math.fpowi", "%base , %exponent : type(base) , type(exponent)")
def power_by_integer(op: Reading) -> Meaning:
    base = op.operand("base")
    require(element_of(base.type).family == "float", f"expected float, found {base.type}")
    return _elementwise(op.name, [base, op.operand("exponent")], base.type)


@DIALECT.operation("complex.create", "%operands* : type(result)")
def create(op: Reading) -> Meaning:
    element = element_of(op.type())
    require(element.family == "complex", f"expected a complex type, found {element}")
    parts = op.operands("operands", _with_element(op.type(), element.part))
    return _elementwise(op.name, parts, op.type())


@DIALECT.operation(
    "arith.select",
    "%condition , %branches* : type(condition) , type(result)",
    "%condition , %branches* : type(result)",
)
def select(op: Reading) -> Meaning:
    condition, branches = op.operand("condition"), op.operands("branches", op.type())
    require(element_of(condition.type) == I1, f"expected a condition, found {condition.type}")
    if condition.type == I1 and not isinstance(op.type(), Scalar):
        require(len(branches) == 2, "expected two values to choose from")
        return Meaning([op.type()], lambda f: f[branches[0 if f[condition] else 1]], pure=True)
    return _elementwise(op.name, [condition, *branches], op.type())


def _elementwise(name: str, operands: Sequence[Value], result: Type) -> Meaning:
    formula = scalars.FORMULAS[name]
    require(len(operands) == formula.arity, f"expected {formula.arity} operands")
    source, target = element_of(operands[-1].type), element_of(result)
    require(formula.family in (None, source.family), f"expected {formula.family}, found {source}")
    for operand in operands:
        require(
            _outline(operand.type) == _outline(result), f"{operand.type} does not match {result}"
        )

    def step(body: Body, elements: Sequence[Term]) -> list[Term]:
        return [compute(name, *elements[: len(operands)], result=target)]

    if is_a(result, "tensor"):
        tensor = ranked(result, "tensor")
        each = loops(*range(tensor.rank))
        return kernel(tensor.rank, [Input(o, each) for o in operands], [Output(tensor, each)], step)
    require(not is_a(result, "memref"), "a memref is not a number")
    evaluate = evaluator(name, source, target)
    if isinstance(result, Shaped):
        shape = result.static_shape
        return Meaning(
            [result], lambda f: np.broadcast_to(evaluate([f[o] for o in operands]), shape)
        )
    types = tuple(element_of(operand.type) for operand in operands)
    return Meaning(
        [result],
        run=lambda frame: evaluate([frame[operand] for operand in operands]),
        emit=lambda e: [computed(e.code, name, types, target, list(map(e.number, operands)))],
        term=lambda body: step(body, [body[operand] for operand in operands]),
        pure=True,
    )


def _with_element(found: Type, element: Scalar) -> Type:
    return replace(found, element=element) if isinstance(found, Shaped) else element


def _outline(found: Type) -> object:
    return (found.container, found.shape, found.ranked) if isinstance(found, Shaped) else None
