"""Constants of every type."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from rarefy.compiler.algebra.syntax import Literal
from rarefy.core.construct import from_coords
from rarefy.loops import numbers
from rarefy.mlir import literals
from rarefy.mlir.ir import Meaning
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type, uniform
from rarefy.mlir.terms import Term
from rarefy.mlir.types import I1, Scalar, Shaped, ranked, scalar

DIALECT = Dialect()


@DIALECT.operation("arith.constant", "$value << : type(result) >>", "?truth << : type(result) >>")
def constant(op: Reading) -> Meaning:
    if op.has("truth"):
        require(op.get("truth") in ("true", "false"), "expected a number, true or false")
        require(op.types() in ([], [I1]), "true and false have type i1")
        return known(np.bool_(op.get("truth") == "true"), I1)
    written = op.get("value")
    if not isinstance(written, literals.Elements):
        default = Scalar.named("f64" if isinstance(written, float) else "i64")
        element = scalar(op.type()) if op.has("result") else default
        return known(literals.scalar_constant(written, element), element)
    result = ranked(op.type(), "tensor", "vector")
    return _sparse(written, result) if written.kind == "sparse" else _dense(written, result)


@DIALECT.operation("complex.constant", "[parts] : type(result)")
def complex_constant(op: Reading) -> Meaning:
    parts, element = tuple(item.content for item in op.entries("parts")), scalar(op.type())
    return known(literals.scalar_constant(parts, element), element)


@DIALECT.operation("sparse_tensor.has_runtime_library", "<< : type(result) >>")
def has_runtime_library(op: Reading) -> Meaning:
    return known(np.bool_(op.program.options.runtime_library), I1)


def known(value: Any, element: Scalar) -> Meaning:
    return Meaning(
        [element],
        run=lambda _: value,
        emit=lambda _: [numbers.constant(element.dtype, value)],
        term=lambda _: [Term(Literal(value), element)],
        pure=True,
        uniform=value,
    )


def _dense(written: literals.Elements, result: Shaped) -> Meaning:
    array, shape = literals.dense_constant(written, result), result.static_shape
    value = None if array.ndim else array[()]
    if result.encoding and value is not None and not value:
        return Meaning([result], lambda _: uniform(result, shape), pure=True, uniform=value)

    @cache
    def make() -> Any:
        return _frozen(as_type(array, result) if value is None else uniform(result, shape, value))

    return Meaning(
        [result],
        lambda _: make(),
        pure=True,
        holds=shape,
        uniform=None if result.encoding else value,
    )


def _sparse(written: literals.Elements, result: Shaped) -> Meaning:
    entries, shape = literals.sparse_constant(written, result), result.static_shape

    @cache
    def make() -> Any:
        if result.encoding:
            return from_coords(entries.coordinates, entries.values, shape, result.encoding.format)
        array = uniform(result, shape)
        array[tuple(entries.coordinates)] = entries.values
        return _frozen(array)

    holds = () if result.encoding else shape
    return Meaning([result], lambda _: make(), pure=True, holds=holds, entries=entries)


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value
