"""`sparse_tensor`: files, conversion, traversal and insertion."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import convert
from rarefy.base.errors import InvalidError
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.mlir import printing
from rarefy.mlir.dialects.control import with_regions
from rarefy.mlir.dialects.tensor import side_of
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.externals import write
from rarefy.mlir.files import read_tensor
from rarefy.mlir.insertions import Insertions, finished, insert
from rarefy.mlir.ir import Frame, Meaning, measure_all
from rarefy.mlir.maps import AffineMap
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type, check_subscripts, uniform, writable
from rarefy.mlir.types import I1, INDEX, Pointer, Shaped, expect_all, ranked, sparse

DIALECT = Dialect()


def _file_name(handle: Any) -> str:
    require(isinstance(handle, str), "expected a file's name from @getTensorFilename")
    return str(handle)


@DIALECT.operation("sparse_tensor.new", "<< expand_symmetry >> %file : type(file) to type(result)")
def new(op: Reading) -> Meaning:
    file, result = op.operand("file", Pointer()), ranked(op.type(), "tensor")
    mirror = op.has("expand_symmetry")
    return Meaning([result], lambda frame: read_tensor(_file_name(frame[file]), result, mirror))


@DIALECT.operation("sparse_tensor.out", "%source , %file : type(source) , type(file)")
def out(op: Reading) -> Meaning:
    source, file = op.operand("source"), op.operand("file", Pointer())
    element = sparse(source.type)[0].element

    def run(frame: Frame) -> None:
        name, text = _file_name(frame[file]), printing.frostt(frame[source], element)
        if not name:
            return write(text)
        try:
            Path(name).write_text(text)
        except (OSError, ValueError) as error:
            raise InvalidError(
                f"cannot write {name}: {getattr(error, 'strerror', error)}"
            ) from None

    return Meaning([], run)


@DIALECT.operation("sparse_tensor.print", "%source : type(source)")
def sparse_print(op: Reading) -> Meaning:
    source = op.operand("source")
    found, encoding = sparse(source.type)
    return Meaning([], lambda f: write(printing.sparse_tensor(f[source], found.element, encoding)))


@DIALECT.operation("sparse_tensor.convert", "%source : type(source) to type(result)")
@DIALECT.operation("sparse_tensor.reorder_coo", "?algorithm %source : type(source) to type(result)")
def sparse_convert(op: Reading) -> Meaning:
    source, result = op.operand("source"), ranked(op.type(), "tensor")
    given, entries = ranked(source.type, "tensor"), source.meaning.entries
    require(result.admits(given.shape), f"{given} cannot be converted to {result}")
    loses_part = given.element.family == "complex" != result.element.family
    require(not loses_part, f"{given.element} cannot be converted to {result.element}")
    if given.encoding and not given.has_gaps and result.has_gaps:
        return Meaning(
            [result], lambda frame: _with_every_element(frame[source], result), pure=True
        )
    if result.encoding and not result.has_gaps:
        # The program may write to its values, which must then not be the source's.
        return Meaning([result], lambda frame: as_type(frame[source], result).copy(), pure=True)
    if entries is None or result.encoding is None:
        return Meaning([result], lambda frame: as_type(frame[source], result), pure=True)
    # A sparse constant keeps the zeros that it lists, and is never made dense.
    listed = entries.coordinates, convert(entries.values, result.element.dtype)
    layout = given.static_shape, result.encoding.format
    return Meaning([result], lambda _: from_coords(*listed, *layout), reads=[], pure=True)


def _with_every_element(tensor: Tensor, result: Shaped) -> Any:
    """An encoding of dense levels alone stores its zeros, and a conversion keeps them."""
    return as_type(from_coords(*tensor.to_coords(), tensor.shape), result)


@DIALECT.operation("sparse_tensor.load", "%source << hasInserts >> : type(source)")
def load(op: Reading) -> Meaning:
    source = op.operand("source")
    return Meaning([sparse(source.type)[0]], lambda frame: frame[source], pure=True)


@DIALECT.operation("sparse_tensor.number_of_entries", "%source : type(source)")
def number_of_entries(op: Reading) -> Meaning:
    source = op.operand("source")
    sparse(source.type)
    return Meaning([INDEX], lambda frame: np.int64(len(frame[source].values)), pure=True)


@DIALECT.operation("sparse_tensor.lvl", "%source , %level : type(source)")
def level_size(op: Reading) -> Meaning:
    source, level = op.operand("source"), op.operand("level", INDEX)
    levels = sparse(source.type)[1].levels
    return Meaning([INDEX], lambda f: np.int64(side_of(levels, f[level]).size(f[source].shape)))


@DIALECT.operation(
    "sparse_tensor.crd_translate", "?direction [coordinates] as $encoding : types(result)"
)
def translate(op: Reading) -> Meaning:
    encoding, forward = op.get("encoding"), op.get("direction") == "dim_to_lvl"
    require(isinstance(encoding, Encoding), "expected a sparse encoding")
    require(forward or op.get("direction") == "lvl_to_dim", "expected dim_to_lvl or lvl_to_dim")
    counts = (encoding.rank, len(encoding.levels))
    given = measure_all(op.extents("coordinates", counts[not forward]))
    expect_all(op.types(), [INDEX] * counts[forward], "results")

    def run(frame: Frame) -> list[Any]:
        at = given(frame)
        if forward:
            return [np.int64(level.part.of(at[level.dimension])) for level in encoding.levels]
        return [convert(n % 2**64, INDEX.dtype) for n in encoding.to_dimensions(at)]

    return Meaning(op.types(), (lambda f: run(f)[0]) if counts[forward] == 1 else run, pure=True)


@DIALECT.operation(
    "sparse_tensor.foreach",
    "in %source << init ( %carried* ) >> : type(source) << , types(carried) >> "
    "<< -> types(result) >> do {body}",
)
def foreach(op: Reading) -> Meaning:
    source, carried = op.operand("source"), op.operands("carried")
    found, types = ranked(source.type, "tensor"), [value.type for value in carried]
    expect_all(op.types(), types, "results")
    body = op.block("body", [*[INDEX] * found.rank, found.element, *types], types)
    order, listed = _visiting_order(op.get("order"), found), source.meaning.entries

    def run(frame: Frame) -> list[Any]:
        tensor = finished(frame[source])
        if isinstance(tensor, Tensor):
            coordinates, values = tensor.to_coords()
        elif listed:
            coordinates, values = listed.coordinates, listed.values
        else:
            coordinates, values = (
                np.indices(tensor.shape).reshape(tensor.ndim, tensor.size),
                tensor.ravel(),
            )
        results = [frame[value] for value in carried]
        for n in np.lexsort(coordinates[order[::-1]]) if order else range(len(values)):
            results = body.run(frame, [*coordinates[:, n].astype(np.int64), values[n], *results])
        return results

    return with_regions(types, run)


def _visiting_order(written: Any, tensor: Shaped) -> list[int]:
    if written is None:
        return []
    require(isinstance(written, AffineMap), "order must be an affine map")
    order = [subscript.bare for subscript in written.subscripts()]
    valid = len(order) == tensor.rank and set(order) == set(range(tensor.rank))
    require(valid, "order must permute the dimensions")
    return order


@DIALECT.operation("sparse_tensor.expand", "%source : type(source) to types(result)")
def expand(op: Reading) -> Meaning:
    source = op.operand("source")
    found, encoding = sparse(source.type)
    buffers = _workspace(found)
    expect_all(op.types()[:3], list(buffers), "buffers")

    def run(frame: Frame) -> list[Any]:
        tensor = frame[source]
        size = encoding.levels[-1].size(
            (tensor.base if isinstance(tensor, Insertions) else tensor).shape
        )
        return [*(uniform(buffer, (size,)) for buffer in buffers), np.int64(0)]

    return Meaning([*buffers, INDEX], run, passes_insertions=True)


def _workspace(tensor: Shaped) -> list[Shaped]:
    """The types of the values, the marks of those filled, and the coordinates of those added."""
    return [Shaped("memref", (None,), element) for element in (tensor.element, I1, INDEX)]


@DIALECT.operation(
    "sparse_tensor.compress",
    "%values , %filled , %added , %count into %target [outer] : "
    "type(values) , type(filled) , type(added) , type(target)",
)
def compress(op: Reading) -> Meaning:
    target, count = op.operand("target"), op.operand("count", INDEX)
    found, encoding = sparse(target.type)
    buffers = list(map(op.operand, ("values", "filled", "added"), _workspace(found)))
    outer = measure_all(op.extents("outer", len(encoding.levels) - 1))

    def run(frame: Frame) -> Any:
        values, filled, added = (writable(frame[buffer]) for buffer in buffers)
        require(0 <= frame[count] <= len(added), f"{frame[count]} coordinates were not added")
        tensor = frame[target]
        for coordinate in sorted(set(added[: frame[count]].tolist())):
            check_subscripts((coordinate,), (min(len(values), len(filled)),))
            tensor = insert(
                tensor, encoding.to_dimensions([*outer(frame), coordinate]), values[coordinate]
            )
            values[coordinate] = filled[coordinate] = 0
        return tensor

    return Meaning([found], run, passes_insertions=True)
