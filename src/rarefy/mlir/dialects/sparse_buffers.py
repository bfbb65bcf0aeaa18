"""`sparse_tensor`: the operations that show a tensor's arrays, or take them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, convert
from rarefy.base.errors import InvalidError
from rarefy.core.construct import from_buffers
from rarefy.core.tensor import Tensor
from rarefy.mlir import storage
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.ir import Frame, Meaning, Value
from rarefy.mlir.maps import AffineMap
from rarefy.mlir.provenance import backing, stored_values
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import Field, fields, overhead, writable
from rarefy.mlir.types import (
    INDEX,
    Scalar,
    Shaped,
    Type,
    dense,
    element_of,
    expect,
    expect_all,
    ranked,
    scalar,
    sparse,
)

DIALECT = Dialect()

_GETTER = "%source << , %position >> : type(source) to type(result)"


def _getter(op: Reading, element: Scalar, read: Callable[[Tensor, bool], Array]) -> Meaning:
    """`read` is told whether the program could change the array or see its width."""
    source, result = op.operand("source"), ranked(op.type(), "memref")
    expect(result, Shaped("memref", (None,), element))
    _, encoding = sparse(source.type)
    exposed = cache(lambda: not op.operation.results[0].is_only_loaded)

    def shown(tensor: Tensor) -> Array:
        return read(backing(tensor, encoding), exposed())

    return Meaning(
        [result],
        run=lambda frame: shown(frame[source]),
        emit=lambda e: [e.boundary.array(e.derived(e[source], shown))],
        pure=True,
    )


def _level(op: Reading, encoding: Encoding) -> int:
    """The level that a getter names. It was an operand once, and then the attribute `dimension`."""
    if not op.has("position"):
        return op.number(len(encoding.levels), "level", "dimension")
    level = op.operand("position", INDEX).meaning.uniform
    require(level in range(len(encoding.levels)), "expected a constant that is one of the levels")
    return int(level)


@DIALECT.operation("sparse_tensor.values", _GETTER)
def values(op: Reading) -> Meaning:
    return _getter(
        op, sparse(op.type("source"))[0].element, lambda tensor, _: stored_values(tensor)
    )


@DIALECT.operation(
    "sparse_tensor.positions sparse_tensor.coordinates "
    "sparse_tensor.pointers sparse_tensor.indices",
    _GETTER,
)
def level_buffer(op: Reading) -> Meaning:
    _, encoding = sparse(op.type("source"))
    n, is_positions = _level(op, encoding), op.name.startswith("sparse_tensor.po")
    level = encoding.levels[n]
    element = overhead(encoding.pos_width if is_positions else encoding.crd_width)
    if not (level.has_positions if is_positions else level.has_coordinates):
        return _getter(op, element, lambda *_: np.zeros(0, element.dtype))
    return _getter(
        op, element, Field("pos" if is_positions else "crd", range(n, n + 1), element).shown
    )


@DIALECT.operation("sparse_tensor.coordinates_buffer sparse_tensor.indices_buffer", _GETTER)
def coordinates_buffer(op: Reading) -> Meaning:
    _, encoding = sparse(op.type("source"))
    require(encoding.interleaved_from < len(encoding.levels), "expected trailing COO levels")
    last = fields(encoding)[-1]
    return _getter(op, last.element, last.shown)


def _check_buffers(
    tensor: Shaped, encoding: Encoding, levels: Sequence[Value], held: Value
) -> None:
    found = [dense(value.type, "tensor").element for value in (*levels, held)]
    wanted = [*(field.element for field in fields(encoding)), tensor.element]
    expect_all(list(found), list(wanted), "buffers")


@DIALECT.operation(
    "sparse_tensor.assemble sparse_tensor.pack",
    "( %levels* ) , %values : ( << types(levels) >> ) , type(values) to type(result)",
    "%values << , %levels* >> : type(values) << , types(levels) >> to type(result)",
)
def assemble(op: Reading) -> Meaning:
    (result, encoding), levels, held = (
        sparse(op.type()),
        op.operands("levels"),
        op.operand("values"),
    )
    _ = result.static_shape
    if op.name == "sparse_tensor.pack" and len(levels) == 1 and len(fields(encoding)) == 2:
        return _pack_list(result, encoding, levels[0], held)
    _check_buffers(result, encoding, levels, held)
    return Meaning(
        [result], lambda f: storage.assemble(result, encoding, [f[b] for b in levels], f[held])
    )


def _pack_list(result: Shaped, encoding: Encoding, listed: Value, held: Value) -> Meaning:
    """The first `pack` took a row of coordinates for each value, and no positions."""
    _check_list(result, encoding, listed.type, held.type)

    def run(frame: Frame) -> Tensor:
        positions = np.array([0, frame[held].size])
        return storage.assemble(result, encoding, [positions, frame[listed]], frame[held])

    return Meaning([result], run)


def _unpack_list(source: Value, types: Sequence[Type]) -> Meaning:
    """The first `unpack` made the values and those rows itself, and gave their number."""
    found, encoding = sparse(source.type)
    require(len(types) == 3, "expected types for the values, the coordinates and their number")
    held, listed, counter = dense(types[0], "tensor"), dense(types[1], "tensor"), scalar(types[2])
    _check_list(found, encoding, listed, held)
    shapes = held.static_shape, listed.static_shape

    def run(frame: Frame) -> list[Any]:
        tensor, rooms = frame[source], map(storage.uniform, (held, listed), shapes)
        contents = tensor.values, fields(encoding)[1].read(tensor)
        filled = map(_filled, rooms, contents, (held, listed))
        return [*filled, convert(len(tensor.values), counter.dtype)]

    return Meaning(types, run)


def _check_list(tensor: Shaped, encoding: Encoding, listed: Type, held: Type) -> None:
    arrays = fields(encoding)
    is_list = len(arrays) == 2 and len(arrays[1].levels) == tensor.rank
    require(is_list, f"expected a COO tensor, found {tensor}")
    found: list[Type] = [dense(buffer, "tensor").element for buffer in (listed, held)]
    expect_all(found, [arrays[1].element, tensor.element], "buffers")


def _filled(room: Array, contents: Array, name: object) -> Array:
    require(len(contents) <= room.size, f"{name} has no room for {len(contents)} elements")
    buffer = room.copy()
    buffer.reshape(-1)[: len(contents)] = contents
    return buffer


@DIALECT.operation(
    "sparse_tensor.disassemble sparse_tensor.unpack",
    "%source : type(source) out_lvls ( %levels* : types(levels) ) "
    "out_vals ( %values : type(values) ) -> types(result)",
    "%source : type(source) outs ( %values , %levels* : type(values) , types(levels) ) "
    "-> types(result)",
    "%source : type(source) to types(result)",
)
def disassemble(op: Reading) -> Meaning:
    if op.has("to"):
        return _unpack_list(op.operand("source"), op.types())
    source, levels, held = op.operand("source"), op.operands("levels"), op.operand("values")
    found, encoding = sparse(source.type)
    _check_buffers(found, encoding, levels, held)
    readers: list[Callable[[Tensor], Array]] = [field.read for field in fields(encoding)]
    readers.append(attrgetter("values"))
    targets = list(zip(readers, [*levels, held], strict=True))
    if op.has("outs"):
        targets.insert(0, targets.pop())  # the values came first then
    types = op.types()
    expect_all(types[: len(targets)], [value.type for _, value in targets], "buffers")
    lengths = types[len(targets) :]
    valid = all(element_of(t).family == "integer" and not getattr(t, "shape", ()) for t in lengths)
    require(valid and len(lengths) == len(targets), "expected an integer length for each buffer")

    def run(frame: Frame) -> list[Any]:
        filled, counts = [], []
        for (read, value), length in zip(targets, lengths, strict=True):
            contents = read(frame[source])
            filled.append(_filled(frame[value], contents, value))
            count = convert(len(contents), element_of(length).dtype)
            counts.append(np.asarray(count) if isinstance(length, Shaped) else count)
        return filled + counts

    return Meaning(types, run)


@DIALECT.operation("sparse_tensor.reinterpret_map", "%source : type(source) to type(result)")
def reinterpret_map(op: Reading) -> Meaning:
    source = op.operand("source")
    (given, before), (result, after) = sparse(source.type), sparse(op.type())
    expect(result.element, given.element)
    kinds = [[(level.kind, level.group) for level in e.levels] for e in (before, after)]
    require(kinds[0] == kinds[1], "the two encodings must have the same level formats")

    def run(frame: Frame) -> Tensor:
        tensor, buffers = frame[source], []
        sizes = [level.size(tensor.shape) for level in before.levels]
        shape = tuple(last + 1 for last in after.to_dimensions([size - 1 for size in sizes]))
        storage.check_shape(shape, result)
        for n, level in enumerate(before.levels):
            buffers += [tensor.positions(n)] if level.has_positions else []
            buffers += [tensor.coordinates(n)] if level.has_coordinates else []
        return from_buffers(after.format, shape, buffers, tensor.values)

    return Meaning([result], run, pure=True)


@DIALECT.operation(
    "sparse_tensor.push_back",
    "<< inbounds >> %size , %buffer , %value << , %times >> : "
    "type(size) , type(buffer) , type(value) << , type(times) >>",
)
def push_back(op: Reading) -> Meaning:
    size, buffer, times = (
        op.operand("size", INDEX),
        op.operand("buffer"),
        op.operands("times", INDEX),
    )
    found = _list_type(buffer)
    value = op.operand("value", found.element)

    def run(frame: Frame) -> tuple[Array, Any]:
        array, start = frame[buffer], int(frame[size])
        stop = start + (int(frame[times[0]]) if times else 1)
        require(0 <= start <= stop, "a size or a count is negative")
        capacity = max(len(array), 1)
        while capacity < stop:
            capacity *= 2
        if capacity > len(array):
            array = storage.uniform(found, (capacity,))
            array[: len(frame[buffer])] = frame[buffer]
        writable(array)[start:stop] = frame[value]
        return array, np.int64(stop)

    return Meaning([found, INDEX], run)


def _list_type(buffer: Value) -> Shaped:
    found = ranked(buffer.type, "memref")
    if found.rank != 1:
        raise InvalidError(f"expected a memref of rank 1, found {found}")
    return found


@DIALECT.operation(
    "sparse_tensor.sort sparse_tensor.sort_coo",
    "<< ?algorithm >> %count , %records* << jointly %others* >> "
    ": types(records) << jointly types(others) >>",
)
def sort(op: Reading) -> Meaning:
    """The keys are fields of the records in one buffer. Once each had a buffer of its own."""
    count, records = op.operand("count", INDEX), op.operands("records")
    buffers = records + op.operands("others")
    for buffer in buffers:
        _list_type(buffer)
    families = {element_of(buffer.type).family for buffer in records}
    require(families == {"integer"}, "the keys must be integers")
    if isinstance(written := op.get("perm_map"), AffineMap):
        keys = [subscript.bare for subscript in written.subscripts()]
    else:
        keys = list(range(op.number(2**10, "nx") if op.has("nx") else 1))
    require(keys and set(keys) == set(range(len(keys))), "perm_map must be a permutation")
    width = len(keys) + (op.number(2**10, "ny") if op.has("ny") else 0)
    widths = [width] * len(records) + [1] * (len(buffers) - len(records))

    def run(frame: Frame) -> None:
        n = int(frame[count])
        arrays = [(writable(frame[b]), w) for b, w in zip(buffers, widths, strict=True)]
        fits = all(0 <= n * w <= len(array) for array, w in arrays)
        require(fits, f"the buffers do not hold {n} entries")
        tables = [array[: n * w].reshape(n, w) for array, w in arrays]
        columns = [table[:, key] for table in tables[: len(records)] for key in keys]
        order = np.lexsort([column.astype(np.uint64) for column in reversed(columns)])
        for table in tables:
            table[...] = table[order]

    return Meaning([], run)
