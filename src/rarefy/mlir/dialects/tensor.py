"""`tensor` and `bufferization`: making, measuring, reading and padding tensors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import IndexValue, Node, Statement, Subscript, apply, ref
from rarefy.core.kernels import build
from rarefy.loops import values as v
from rarefy.mlir.dialects.constants import known
from rarefy.mlir.ir import (
    Extent,
    Frame,
    Meaning,
    Operation,
    Value,
    measure,
    measure_all,
    measured,
    side_given,
)
from rarefy.mlir.native import memory
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Item, is_below, word
from rarefy.mlir.nests import Nest, Output, Step, loops
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.regions import Body
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type, check_shape, check_subscripts, uniform, writable
from rarefy.mlir.terms import Term, either, zero
from rarefy.mlir.types import INDEX, Shaped, dense, expect, is_a, ranked, shaped

DIALECT = Dialect()


def dynamic_extents(result: Shaped, given: Sequence[Value]) -> tuple[Extent, ...]:
    """The whole shape, from one index value for each `?`."""
    wanted, waiting = result.shape.count(None), map(side_given, given)
    require(len(given) == wanted, f"{result} needs {wanted} sizes, found {len(given)}")
    return tuple(next(waiting) if side is None else Affine((), side) for side in result.shape)


def checked_extents(result: Shaped, extents: Sequence[Extent]) -> tuple[Extent, ...]:
    shape = tuple(None if extent.terms else extent.constant for extent in extents)
    require(result.admits(shape), f"the shape {list(shape)} does not fit {result}")
    return tuple(extents)


def _empty(result: Shaped, extents: tuple[Extent, ...]) -> Meaning:
    shape, nothing = measure_all(extents), zero(result.element).constant
    return Meaning(
        [result],
        run=lambda frame: uniform(result, shape(frame)),
        reads=measured(extents),
        pure=True,
        uniform=nothing,
        extents=extents,
    )


@DIALECT.operation(
    "tensor.empty bufferization.alloc_tensor",
    "( %sizes* ) << copy ( %source ) >> << size_hint = %hint >> : type(result)",
)
def empty(op: Reading) -> Meaning:
    result = ranked(op.type(), "tensor")
    if op.has("source"):
        source = op.operand("source", result)
        return Meaning([result], lambda frame: frame[source], pure=True)
    return _empty(result, dynamic_extents(result, op.operands("sizes", INDEX)))


@DIALECT.operation("sparse_tensor.init linalg.init_tensor", "[sizes] : type(result)")
def older_empty(op: Reading) -> Meaning:
    result = ranked(op.type(), "tensor")
    return _empty(result, checked_extents(result, op.extents("sizes", result.rank)))


@DIALECT.operation(
    "bufferization.dealloc_tensor sparse_tensor.release memref.dealloc", "%source : type(source)"
)
def release(op: Reading) -> Meaning:
    shaped(op.type("source"), "memref" if op.name == "memref.dealloc" else "tensor")
    return Meaning([], lambda _: None, pure=True)


@DIALECT.operation("tensor.dim memref.dim", "%source , %axis : type(source)")
def dim(op: Reading) -> Meaning:
    source, axis = op.operand("source"), op.operand("axis", INDEX)
    found, constant = shaped(source.type, "tensor", "memref"), axis.meaning.uniform
    if constant is None or not found.ranked:
        return Meaning(
            [INDEX],
            run=lambda frame: np.int64(side_of(frame[source].shape, frame[axis])),
            emit=lambda e: [chosen_side(e, e.shape(source), axis)],
            pure=True,
        )
    extent = side_of(source.extents, constant)
    if not extent.terms:
        return known(np.int64(extent.constant), INDEX)
    read = measure(extent)
    return Meaning(
        [INDEX],
        run=lambda frame: np.int64(read(frame)),
        emit=lambda e: e.extents([extent]),
        term=lambda body: [body.extent(extent)],
        reads=measured([extent]),
        pure=True,
        extents=(extent,),
    )


def side_of(sides: Sequence[Any], axis: int) -> Any:
    if not 0 <= axis < len(sides):
        raise InvalidError(f"there is no dimension {axis} in a rank of {len(sides)}")
    return sides[axis]


def chosen_side(e: Emitter, sides: Sequence[v.Value], axis: Value) -> v.Value:
    """`side_of` in compiled code."""
    number, found = e.real(axis), word(0)
    e.check(is_below(number, word(len(sides))), partial(side_of, range(len(sides))), number)
    for n, side in enumerate(sides):
        found = v.select(number.eq(n), side, found)
    return e.code.let("side", found)


@DIALECT.operation("tensor.rank memref.rank", "%source : type(source)")
def rank(op: Reading) -> Meaning:
    source = op.operand("source")
    shaped(source.type, "tensor", "memref")
    return Meaning([INDEX], lambda frame: np.int64(frame[source].ndim), pure=True)


@DIALECT.operation("tensor.cast memref.cast", "%source : type(source) to type(result)")
def cast(op: Reading) -> Meaning:
    source, container = op.operand("source"), op.name.partition(".")[0]
    given, result = shaped(source.type, container), shaped(op.type(), container)
    fits = given.element == result.element and (not given.ranked or result.admits(given.shape))
    require(fits, f"{given} cannot be cast to {result}")

    def run(frame: Frame) -> Any:
        check_shape(frame[source].shape, result)
        return (
            frame[source] if given.encoding == result.encoding else as_type(frame[source], result)
        )

    return Meaning([result], run, pure=True)


@DIALECT.operation("tensor.extract memref.load affine.load", "%source [subscripts] : type(source)")
def extract(op: Reading) -> Meaning:
    source = op.operand("source")
    found = ranked(source.type, "tensor", "memref")
    subscripts = op.extents("subscripts", found.rank)
    place, dtype = measure_all(subscripts), found.element.dtype

    def run(frame: Frame) -> Any:
        at = check_subscripts(place(frame), frame[source].shape)
        element = _sparse_element(frame[source], at) if found.encoding else frame[source][at]
        return dtype.type(element)  # a tensor's positions may be narrower than their memref says

    def emit(e: Emitter) -> Sequence[Item]:
        if found.encoding:
            return e.interpreted()
        return [memory.load(e, e.buffer(source), e.extents(subscripts), dtype)]

    return Meaning(
        [found.element], run, emit=emit, term=lambda body: [body.element(source, subscripts)]
    )


def _sparse_element(tensor: Any, place: tuple[int, ...]) -> Any:
    names = [f"n{axis}" for axis in range(len(place))]
    lookup = build((Statement("t", (), ref("x", *names)),))
    return lookup(None, x=tensor, **dict(zip(names, place, strict=True)))


@DIALECT.operation("tensor.from_elements vector.from_elements", "%elements* : type(result)")
def from_elements(op: Reading) -> Meaning:
    result = dense(op.type(), "tensor", "vector")
    elements, shape = op.operands("elements", result.element), result.static_shape
    require(len(elements) == math.prod(shape), f"{len(elements)} elements do not make a {result}")
    dtype = result.element.dtype
    return Meaning([result], lambda f: np.array([f[e] for e in elements], dtype).reshape(shape))


@DIALECT.operation("tensor.splat", "%value << [sizes] >> : type(result)")
def splat(op: Reading) -> Meaning:
    result = dense(op.type(), "tensor")
    value, given = (
        op.operand("value", result.element),
        iter(op.extents("sizes", result.shape.count(None))),
    )
    extents = tuple(next(given) if side is None else Affine((), side) for side in result.shape)
    shape = measure_all(extents)
    return Meaning(
        [result],
        lambda f: uniform(result, shape(f), f[value]),
        pure=True,
        uniform=value,
        extents=extents,
    )


def _generated(result: Shaped, extents: tuple[Extent, ...], step: Step) -> Meaning:
    output = Output(result, loops(*range(result.rank)))
    return Meaning([result], nest=Nest(extents, (), (output,), step), pure=True)


@DIALECT.operation("tensor.generate", "%sizes* {body} : type(result)")
def generate(op: Reading) -> Meaning:
    result = ranked(op.type(), "tensor")
    block = op.block("body", [INDEX] * result.rank, [result.element])
    extents = dynamic_extents(result, op.operands("sizes", INDEX))
    return _generated(
        result, extents, lambda body, _: body.run(block, map(body.index, range(result.rank)))
    )


@DIALECT.operation(
    "tensor.pad", "%source << nofold >> low [low] high [high] {body} : type(source) to type(result)"
)
def pad(op: Reading) -> Meaning:
    source, result = op.operand("source"), ranked(op.type(), "tensor")
    given = ranked(source.type, "tensor")
    expect(result.element, given.element)
    before, after = (op.extents(name, given.rank) for name in ("low", "high"))
    sides = [a + b + c for a, b, c in zip(before, source.extents, after, strict=True)]
    block = op.block("body", [INDEX] * given.rank, [given.element])

    def step(body: Body, _: Sequence[Term]) -> list[Term]:
        (padding,) = body.run(block, map(body.index, range(given.rank)))
        inside = tuple(
            i + body.draft.offset(n) * -1 for i, n in zip(body.loops, before, strict=True)
        )
        element = body.draft.operand(source, inside)
        if padding.is_zero or not inside:
            return [element]  # an access out of range reads zero
        outside = map(_is_outside, inside, map(body.extent, source.extents))
        return [Term(apply("where", either(*outside), padding.node, element.node), element.type)]

    return _generated(result, checked_extents(result, sides), step)


def _is_outside(subscript: Subscript, side: Term) -> Node:
    at = IndexValue(subscript)
    return either(apply("less", at, zero(INDEX).node), apply("greater_equal", at, side.node))


@DIALECT.operation(
    "bufferization.to_buffer bufferization.to_memref memref.buffer_cast",
    "%source << read_only >> : type(source) to type(result)",
    "%source << read_only >> : type(result)",
)
def to_buffer(op: Reading) -> Meaning:
    return _copied(op, "tensor", shaped(op.type(), "memref"), _is_never_written)


@DIALECT.operation(
    "bufferization.to_tensor memref.tensor_load",
    "%source << restrict >> << writable >> : type(source) << to type(result) >>",
)
def to_tensor(op: Reading) -> Meaning:
    default = replace(shaped(op.type("source"), "memref"), container="tensor")
    result = shaped(op.type(), "tensor") if op.has("result") else default
    return _copied(op, "memref", result, _is_last_use)


@DIALECT.operation("bufferization.clone", "%source : type(source) to type(result)")
def clone(op: Reading) -> Meaning:
    return _copied(op, "memref", shaped(op.type(), "memref"), _is_last_use)


def _copied(
    op: Reading, container: str, result: Shaped, may_share: Callable[[Operation], bool]
) -> Meaning:
    """A copy, unless the program could not tell."""
    source = op.operand("source")
    expect(source.type, replace(result, container=container, encoding=None))
    require(not result.encoding, "a sparse tensor is not one buffer")
    shares = cache(partial(may_share, op.operation))  # known once the function is read
    return Meaning([result], lambda f: f[source] if shares() else f[source].copy(), pure=True)


def _is_never_written(operation: Operation) -> bool:
    return operation.results[0].is_only_loaded


def _is_last_use(operation: Operation) -> bool:
    """Whether the operand is a new memref that has no alias, and that nothing uses later."""
    (source,) = operation.operands
    maker, others = source.producer, source.users[:-1]
    if maker is None or maker.parent is not operation.parent or source.users[-1] is not operation:
        return False
    plain = ("memref.load", "memref.store", "memref.dim", "linalg.fill")
    new = maker.name in ("memref.alloc", "bufferization.to_buffer")
    return new and all(user.name in plain for user in others)


@DIALECT.operation(
    "bufferization.materialize_in_destination",
    "%source in << restrict >> << writable >> %target "
    ": ( type(source) , type(target) ) -> types(result)",
)
def materialize(op: Reading) -> Meaning:
    source, target = op.operand("source"), op.operand("target")
    if is_a(target.type, "tensor"):
        expect(source.type, target.type)
        return Meaning([target.type], lambda frame: frame[source], pure=True)
    return copy_into(source, target)


def copy_into(source: Value, target: Value) -> Meaning:
    given, wanted = shaped(source.type, "tensor", "memref"), shaped(target.type, "memref")
    if given.encoding or given.element != wanted.element:
        raise InvalidError(f"{given} cannot be copied to {wanted}")

    def run(frame: Frame) -> None:
        shapes = [list(frame[value].shape) for value in (source, target)]
        require(shapes[0] == shapes[1], f"the shapes {shapes[0]} and {shapes[1]} differ")
        writable(frame[target])[...] = frame[source]

    return Meaning([], run)
