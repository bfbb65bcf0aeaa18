"""Reading, writing and making arrays in compiled code. Every subscript is checked."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.loops import numbers
from rarefy.loops import values as v
from rarefy.loops.numbers import Number
from rarefy.loops.types import BYTES, I32
from rarefy.mlir.encodings import Level
from rarefy.mlir.insertions import extended
from rarefy.mlir.native.boundary import Call
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Buffer, Sparse, is_below, word
from rarefy.mlir.storage import READ_ONLY, check_subscripts, uniform
from rarefy.mlir.types import Shaped

_BATCH = 1 << 12  # insertions that are handed to Python at once


def level_size(level: Level, shape: Sequence[v.Value]) -> v.Value:
    if level.part.operator == "mod":
        return word(level.part.divisor)
    return word(v.ceil_divide(v.index(shape[level.dimension]), level.part.divisor))


def level_coordinate(level: Level, subscripts: Sequence[v.Value]) -> v.Value:
    at, divisor = subscripts[level.dimension], level.part.divisor
    block = word(v.floor_divide(v.index(at), divisor))
    return at - block * divisor if level.part.operator == "mod" else block


def check_inside(e: Emitter, subscripts: Sequence[v.Value], shape: Sequence[v.Value]) -> None:
    rank, inside = len(shape), reduce(operator.and_, map(is_below, subscripts, shape), v.TRUE)
    e.check(inside, lambda *n: check_subscripts(n[:rank], n[rank:]), *subscripts, *shape)


def _offset(e: Emitter, buffer: Buffer, subscripts: Sequence[v.Value]) -> v.Value:
    loop, steady = e.counting, v.known(buffer.origin) is not None and not buffer.reused
    if loop and steady and len(subscripts) == 1 and subscripts[0] is loop.counter:
        loop.sides.setdefault(buffer.shape[0], e.operation)
    else:
        check_inside(e, subscripts, buffer.shape)
    return reduce(operator.add, map(operator.mul, subscripts, buffer.strides), word(0))


def load(e: Emitter, buffer: Buffer, subscripts: Sequence[v.Value], dtype: DType) -> Number:
    found = numbers.read(buffer.pointer, buffer.dtype, _offset(e, buffer, subscripts))
    converted = found if dtype == buffer.dtype else numbers.convert(found, dtype)
    return numbers.named(e.code, "loaded", converted)


def load_index(e: Emitter, buffer: Buffer, *subscripts: v.Value) -> v.Value:
    return e.code.let("loaded", word(buffer.pointer[_offset(e, buffer, subscripts)]))


def store(e: Emitter, buffer: Buffer, subscripts: Sequence[v.Value], number: Number) -> None:
    e.require(buffer.writable, READ_ONLY)
    numbers.write(e.code, buffer.pointer, buffer.dtype, _offset(e, buffer, subscripts), number)


def scratch(e: Emitter, wanted: Shaped, shape: Sequence[v.Value], cleared: bool) -> Buffer:
    """An array of zeros. While its shape stays, later rounds get the same one, `cleared` or not."""
    code, dtype, origin = e.code, wanted.element.dtype, e.boundary.keep(lambda _: None)
    with e.boundary.start:
        address = code.variable("scratch", word(0))
        sides = [code.variable("side", word(0)) for _ in shape]

    def allocate(call: Call, *sides: int) -> int:
        call.objects[origin] = uniform(wanted, sides)
        return int(call.objects[origin].ctypes.data)

    strides = [reduce(operator.mul, shape[n:], word(1)) for n in range(len(shape) + 1)]
    changed = reduce(operator.or_, map(v.Value.ne, sides, shape), address.eq(0))
    fresh, again = code.branches(changed)
    with fresh:
        code.set(address, e.ask(allocate, *shape))
        for side, length in zip(sides, shape, strict=True):
            code.set(side, length)
    with again:
        if cleared:
            size = strides[0] * dtype.itemsize
            code.call("memset", v.cast(address, BYTES), v.const(I32, 0), size, returns=BYTES)
    pointer = code.let("scratch", v.cast(address, numbers.memory_type(dtype).pointer()))
    return Buffer(word(origin), pointer, v.TRUE, (*shape,), (*strides[1:],), dtype, reused=True)


def insert(
    e: Emitter, tensor: Sparse, subscripts: Sequence[v.Value], number: Number, dtype: DType
) -> None:
    check_inside(e, subscripts, tensor.shape)
    key = (_Log, len(subscripts), dtype)
    if key not in e.shared:
        e.shared[key] = _Log(e, len(subscripts), dtype)
    e.shared[key].append([*subscripts, tensor.origin], number)


class _Log:
    """The latest insertions into sparse tensors of one rank and element type."""

    def __init__(self, e: Emitter, rank: int, dtype: DType) -> None:
        self._e = e
        # A row for each coordinate, and a last one for the tensor's origin.
        self._places = e.boundary.array(lambda _: np.empty((rank + 1, _BATCH), np.int64))
        self._values = e.boundary.array(lambda _: np.empty(_BATCH, dtype))
        with e.boundary.start:
            self._count = e.code.variable("count", 0)
        e.at_end.append(self._flush)

    def append(self, place: Sequence[v.Value], number: Number) -> None:
        code, count = self._e.code, self._count
        for row, coordinate in enumerate(place):
            code.store(self._places.pointer, count + row * _BATCH, coordinate)
        numbers.write(code, self._values.pointer, self._values.dtype, count, number)
        code.set(count, count + 1)
        with code.when(count.eq(_BATCH), rare=True):
            self._flush()

    def _flush(self) -> None:
        self._e.request(_hand_over, [self._places.origin, self._values.origin, self._count])
        self._e.code.set(self._count, 0)


def _hand_over(call: Call, places: int, values: int, count: int) -> None:
    table, held = call.objects[places][:, :count], call.objects[values][:count]
    origins = np.flatnonzero(np.bincount(table[-1]))
    for origin in origins:
        own = table[-1] == origin if len(origins) > 1 else slice(None)
        batch = table[:-1, own].copy(), held[own].copy()
        call.objects[origin] = extended(call.objects[origin], *batch)
