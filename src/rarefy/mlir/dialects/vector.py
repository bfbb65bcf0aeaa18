"""`vector`, as drivers use it: to read a few elements and print them."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import RangeError
from rarefy.mlir import printing
from rarefy.mlir.evaluation import evaluator
from rarefy.mlir.externals import PUNCTUATION, write
from rarefy.mlir.ir import Frame, Meaning, Value, measure_all
from rarefy.mlir.maps import AffineMap, Expression, Part
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.scalars import UNIFORM
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type, check_subscripts, writable
from rarefy.mlir.types import Shaped, Type, dense, element_of, expect, is_a, ranked, scalar

DIALECT = Dialect()


@DIALECT.operation(
    "vector.print", "<< %value : type(value) >> << str $text >> << punctuation ?mark >>"
)
def vector_print(op: Reading) -> Meaning:
    mark = op.get("mark", "<newline>")[1:-1]
    if op.has("text") and mark == "newline":  # which is the default, and follows no string
        mark = "no_punctuation"
    require(mark in (*PUNCTUATION, "no_punctuation"), f"{op.get('mark')} is not punctuation")
    require(isinstance(op.get("text", ""), str), "expected a string")
    ending = op.get("text", "") + PUNCTUATION.get(mark, "")
    if not op.has("value"):
        return Meaning([], lambda _: write(ending))
    value = op.operand("value")
    if isinstance(value.type, Shaped):
        element = ranked(value.type, "vector").element
        return Meaning(
            [], lambda f: write(printing.vector(np.atleast_1d(f[value]), element) + ending)
        )
    element = scalar(value.type)
    return Meaning([], lambda frame: write(printing.scalar(frame[value], element) + ending))


class _Transfer:
    """The part of an array that a vector covers, from a corner given by subscripts."""

    def __init__(self, op: Reading, array: Value, vector: Type) -> None:
        self.vector, whole = ranked(vector, "vector"), ranked(array.type, "tensor", "memref")
        expect(self.vector.element, whole.element)
        require(self.vector.rank <= whole.rank, f"{self.vector} has more dimensions than {whole}")
        trailing = tuple(
            Expression.of(Part(d)) for d in range(whole.rank)[whole.rank - self.vector.rank :]
        )
        plain = AffineMap(whole.rank, 0, trailing)
        require(op.get("permutation_map", plain) == plain, "permutation_map is not supported")
        require(not op.operands("mask"), "a mask is not supported")
        self.corner = measure_all(op.extents("subscripts", whole.rank))

    def covered(self, array: Array, frame: Frame) -> tuple[Array, tuple[slice, ...]]:
        """A view of the array, and where in the vector it lies."""
        corner, fixed = self.corner(frame), array.ndim - self.vector.rank
        check_subscripts(corner[:fixed], array.shape[:fixed])
        if min(corner, default=0) < 0:
            raise RangeError(f"{list(corner)} lies outside the shape {list(array.shape)}")
        sides = zip(corner[fixed:], self.vector.static_shape, strict=True)
        key: Any = (*corner[:fixed], *(slice(start, start + n) for start, n in sides), ...)
        view = array[key]
        return view, tuple(map(slice, view.shape))


@DIALECT.operation(
    "vector.transfer_read", "%source [subscripts] , %padding : type(source) , type(result)"
)
@DIALECT.operation("vector.load", "%source [subscripts] : type(source) , type(result)")
def transfer_read(op: Reading) -> Meaning:
    source = op.operand("source")
    transfer = _Transfer(op, source, op.type())
    result = transfer.vector
    padding = op.operands("padding", result.element)
    densified = Shaped("tensor", (), result.element, ranked=False)

    def run(frame: Frame) -> Array:
        found = np.full(
            result.static_shape, frame[padding[0]] if padding else 0, result.element.dtype
        )
        view, place = transfer.covered(as_type(frame[source], densified), frame)
        found[place] = view
        return found

    return Meaning([result], run, pure=True)


@DIALECT.operation(
    "vector.transfer_write", "%value , %target [subscripts] : type(value) , type(target)"
)
@DIALECT.operation("vector.store", "%value , %target [subscripts] : type(target) , type(value)")
def transfer_write(op: Reading) -> Meaning:
    value, target = op.operand("value"), op.operand("target")
    is_tensor = is_a(dense(target.type, "tensor", "memref"), "tensor")
    transfer = _Transfer(op, target, value.type)

    def run(frame: Frame) -> Array:
        array = frame[target].copy() if is_tensor else writable(frame[target])
        view, place = transfer.covered(array, frame)
        view[...] = frame[value][place]
        return array

    return Meaning([target.type] if is_tensor else [], run)


@DIALECT.operation("vector.broadcast", "%source : type(source) to type(result)")
@DIALECT.operation("vector.splat", "%source : type(result)")
def broadcast(op: Reading) -> Meaning:
    source, result = op.operand("source"), ranked(op.type(), "vector")
    expect(element_of(source.type), result.element)
    given = ranked(source.type, "vector").shape if isinstance(source.type, Shaped) else ()
    pairs = zip(given[::-1], result.shape[::-1], strict=False)
    fits = len(given) <= result.rank and all(a in (1, b) for a, b in pairs)
    require(fits, f"{source.type} cannot be broadcast to {result}")
    return Meaning([result], lambda f: np.broadcast_to(f[source], result.static_shape), pure=True)


@DIALECT.operation("vector.bitcast vector.shape_cast", "%source : type(source) to type(result)")
def reinterpret(op: Reading) -> Meaning:
    source, result = op.operand("source"), ranked(op.type(), "vector")
    given = ranked(source.type, "vector")
    bits = [np.prod(found.static_shape) * found.element.bits for found in (given, result)]
    alike = given.element == result.element
    fits = bits[0] == bits[1] and (alike or min(given.element.bits, result.element.bits) > 1)
    require(fits and (alike or op.name == "vector.bitcast"), f"{given} cannot become {result}")
    dtype, shape = result.element.dtype, result.static_shape
    return Meaning([result], lambda f: f[source].flatten().view(dtype).reshape(shape), pure=True)


def _part(op: Reading, vector: Value) -> tuple[Type, Any]:
    """The type of the element or the row that the subscripts name, and how to find it."""
    whole, count = ranked(vector.type, "vector"), len(op.entries("subscripts"))
    require(count <= whole.rank, f"{whole} has no {count} dimensions")
    place, rest = measure_all(op.extents("subscripts", count)), whole.shape[count:]
    part = Shaped("vector", rest, whole.element) if rest else whole.element
    return part, lambda frame: check_subscripts(place(frame), whole.static_shape[:count])


@DIALECT.operation("vector.extract", "%source [subscripts] : << type(result) from >> type(source)")
def extract(op: Reading) -> Meaning:
    source = op.operand("source")
    part, place = _part(op, source)
    expect(op.type() if op.has("result") else part, part)
    return Meaning([part], lambda frame: frame[source][place(frame)], pure=True)


@DIALECT.operation("vector.insert", "%value , %target [subscripts] : type(value) into type(target)")
def insert(op: Reading) -> Meaning:
    target = op.operand("target")
    part, place = _part(op, target)
    value = op.operand("value", part)

    def run(frame: Frame) -> Any:
        changed = frame[target].copy()
        changed[place(frame)] = frame[value]
        return changed

    return Meaning([target.type], run, pure=True)


@DIALECT.operation(
    "vector.reduction", "?kind , %source << , %start >> : type(source) into type(result)"
)
def reduction(op: Reading) -> Meaning:
    source, element = op.operand("source"), scalar(op.type())
    whole, kind = ranked(source.type, "vector"), op.get("kind").strip("<>")
    expect(element, whole.element)
    name = f"arith.{kind}" if f"arith.{kind}" in UNIFORM else f"arith.{kind}{element.family[0]}"
    valid = name in UNIFORM and (UNIFORM[name].family, UNIFORM[name].arity) == (element.family, 2)
    require(valid and whole.rank == 1 and whole.shape[0], f"{kind} cannot reduce a {whole}")
    combine, start = evaluator(name, element, element), op.operands("start", element)

    def run(frame: Frame) -> Any:
        return reduce(lambda *pair: combine(pair), [*(frame[s] for s in start), *frame[source]])

    return Meaning([element], run, pure=True)
