"""Insertion into a tensor: one entry at a time, or a row from a workspace.

The oldest operations have no result. They change the tensor that they name, and take the level
coordinates from a memref.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarefy.loops import numbers
from rarefy.loops import values as v
from rarefy.mlir.insertions import insert, unfinished
from rarefy.mlir.ir import Frame, Meaning, measure_all
from rarefy.mlir.native import memory
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.flow import counted
from rarefy.mlir.native.items import Buffer, Item, Sparse, is_below, word
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import check_subscripts, uniform, writable
from rarefy.mlir.types import I1, INDEX, Shaped, expect_all, ranked, sparse

DIALECT = Dialect()

_INTO = "%value into %target [subscripts] : type(target)"


@dataclass(frozen=True, slots=True)
class _Subscripts:
    read: Callable[[Frame], Sequence[int]]
    emit: Callable[[Emitter], Sequence[v.Value]]


def _subscripts(op: Reading, name: str, count: int) -> _Subscripts:
    """From the square brackets called `name`, or from the start of the memref `cursor`."""
    if not op.has("cursor"):
        extents = op.extents(name, count)
        return _Subscripts(measure_all(extents), lambda e: e.extents(extents))
    cursor = op.operand("cursor")
    found = ranked(cursor.type, "memref")
    require((found.rank, found.element) == (1, INDEX), f"expected a list of indices, not {found}")

    def read(frame: Frame) -> list[int]:
        array = frame[cursor]
        return [int(array[check_subscripts((n,), array.shape)]) for n in range(count)]

    return _Subscripts(
        read, lambda e: [memory.load_index(e, e.buffer(cursor), word(n)) for n in range(count)]
    )


def _inserting(
    op: Reading, run: Callable[[Frame], Any], emit: Callable[[Emitter, Item], None]
) -> Meaning:
    """`run` gives the new tensor, and `emit` changes the one that it is given."""
    target = op.operand("target")

    def change(frame: Frame) -> None:
        frame[target] = run(frame)

    def emit_change(e: Emitter) -> list[Item]:
        emit(e, e[target])
        return []

    def emit_result(e: Emitter) -> list[Item]:
        emit(e, tensor := e.take(target))
        assert isinstance(tensor, Buffer | Sparse)
        return [e.ownership.own(replace(tensor))]

    if op.has("cursor"):
        return Meaning([], change, emit=emit_change, passes_insertions=True)
    return Meaning([target.type], run, emit=emit_result, passes_insertions=True)


@DIALECT.operation("tensor.insert", _INTO)
@DIALECT.operation(
    "sparse_tensor.insert sparse_tensor.lex_insert",
    _INTO,
    "%target , %cursor , %value : type(target) , type(cursor) , type(value)",
)
def tensor_insert(op: Reading) -> Meaning:
    target, value = op.operand("target"), op.operand("value")
    found = sparse(target.type)[0] if op.has("cursor") else ranked(target.type, "tensor")
    boxed = op.has("cursor") and value.type == Shaped("memref", (), found.element)
    require(boxed or value.type == found.element, f"{value} is not a {found.element}")
    # The older operations count by levels.
    encoding = None if op.name == "tensor.insert" else found.encoding
    given = _subscripts(op, "subscripts", len(encoding.levels) if encoding else found.rank)
    place: Callable[[Any], Any] = encoding.to_dimensions if encoding else tuple
    dtype = found.element.dtype

    def run(frame: Frame) -> Any:
        element = frame[value][()] if boxed else frame[value]
        return insert(frame[target], place(given.read(frame)), element)

    def emit(e: Emitter, tensor: Item) -> None:
        element = memory.load(e, e.buffer(value), (), dtype) if boxed else e.number(value)
        if isinstance(tensor, Buffer):
            memory.store(e, tensor, given.emit(e), element)
        else:
            assert isinstance(tensor, Sparse)
            memory.insert(e, tensor, place(given.emit(e)), element, dtype)

    return _inserting(op, run, emit)


@DIALECT.operation("sparse_tensor.expand", "%source : type(source) to types(result)")
def expand(op: Reading) -> Meaning:
    source = op.operand("source")
    found, encoding = sparse(source.type)
    buffers, level = _workspace(found), encoding.levels[-1]
    expect_all(op.types()[:3], list(buffers), "buffers")

    def run(frame: Frame) -> list[Any]:
        size = level.size(unfinished(frame[source]).shape)
        return [*(uniform(buffer, (size,)) for buffer in buffers), np.int64(0)]

    def emit(e: Emitter) -> list[Item]:
        # Each row gets the same workspace, as in MLIR, since `compress` leaves it clean.
        size = memory.level_size(level, e.shape(source))
        return [*(memory.scratch(e, buffer, [size], cleared=False) for buffer in buffers), word(0)]

    return Meaning([*buffers, INDEX], run, emit=emit, passes_insertions=True)


def _workspace(tensor: Shaped) -> list[Shaped]:
    """The types of the values, the marks of those filled, and the coordinates of those added."""
    return [Shaped("memref", (None,), element) for element in (tensor.element, I1, INDEX)]


@DIALECT.operation(
    "sparse_tensor.compress",
    "%values , %filled , %added , %count into %target [outer] : "
    "type(values) , type(filled) , type(added) , type(target)",
    "%target , %cursor , %values , %filled , %added , %count : "
    "type(target) , type(cursor) , type(values) , type(filled) , type(added) , type(count)",
)
def compress(op: Reading) -> Meaning:
    target, count = op.operand("target"), op.operand("count", INDEX)
    found, encoding = sparse(target.type)
    buffers = list(map(op.operand, ("values", "filled", "added"), _workspace(found)))
    outer, dtype = _subscripts(op, "outer", len(encoding.levels) - 1), found.element.dtype

    def run(frame: Frame) -> Any:
        values, filled, added = (writable(frame[buffer]) for buffer in buffers)
        _check_count(frame[count], len(added))
        tensor, row = frame[target], outer.read(frame)
        for coordinate in sorted(set(added[: frame[count]].tolist())):
            check_subscripts((coordinate,), (min(len(values), len(filled)),))
            tensor = insert(tensor, encoding.to_dimensions([*row, coordinate]), values[coordinate])
            values[coordinate] = filled[coordinate] = 0
        return tensor

    def emit(e: Emitter, tensor: Item) -> None:
        assert isinstance(tensor, Sparse)
        (values, filled, added), row, stop = map(e.buffer, buffers), outer.emit(e), e.real(count)
        e.check(is_below(stop, added.shape[0] + 1), _check_count, stop, added.shape[0])
        # Two passes, because a coordinate may have been added twice.
        with counted(e, word(0), stop, word(1)) as n:
            coordinate = memory.load_index(e, added, n)
            element = memory.load(e, values, [coordinate], dtype)
            memory.insert(e, tensor, encoding.to_dimensions([*row, coordinate]), element, dtype)
        with counted(e, word(0), stop, word(1)) as n:
            coordinate = memory.load_index(e, added, n)
            memory.store(e, values, [coordinate], numbers.constant(dtype, 0))
            memory.store(e, filled, [coordinate], v.FALSE)

    return _inserting(op, run, emit)


def _check_count(count: int, room: int) -> None:
    require(0 <= count <= room, f"{count} coordinates were not added")
