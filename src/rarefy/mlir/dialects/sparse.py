"""`sparse_tensor`: files, conversion and measures."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rarefy.base.dtypes import convert
from rarefy.base.errors import InvalidError
from rarefy.core.construct import from_coords
from rarefy.core.tensor import Tensor
from rarefy.mlir import printing
from rarefy.mlir.dialects.tensor import chosen_side, side_of
from rarefy.mlir.encodings import Encoding
from rarefy.mlir.externals import write
from rarefy.mlir.files import read_tensor
from rarefy.mlir.ir import Frame, Meaning, measure_all
from rarefy.mlir.native import memory
from rarefy.mlir.native.emitter import Emitter
from rarefy.mlir.native.items import Item
from rarefy.mlir.provenance import backing, stored_values
from rarefy.mlir.reading import Dialect, Reading
from rarefy.mlir.source import require
from rarefy.mlir.storage import as_type
from rarefy.mlir.types import INDEX, Pointer, Shaped, expect_all, ranked, sparse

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
    _, encoding = sparse(source.type)

    def count(tensor: Tensor) -> Any:
        return np.int64(len(stored_values(backing(tensor, encoding))))

    def emit(e: Emitter) -> list[Item]:
        return [e.boundary.scalar(e.derived(e[source], count), INDEX.dtype)]

    return Meaning([INDEX], lambda frame: count(frame[source]), emit=emit, pure=True)


@DIALECT.operation("sparse_tensor.lvl", "%source , %level : type(source)")
def level_size(op: Reading) -> Meaning:
    source, level = op.operand("source"), op.operand("level", INDEX)
    levels = sparse(source.type)[1].levels

    def run(frame: Frame) -> Any:
        return np.int64(side_of(levels, int(frame[level])).size(frame[source].shape))

    def emit(e: Emitter) -> list[Item]:
        return [chosen_side(e, [memory.level_size(n, e.shape(source)) for n in levels], level)]

    return Meaning([INDEX], run, emit=emit)


@DIALECT.operation(
    "sparse_tensor.crd_translate", "?direction [coordinates] as $encoding : types(result)"
)
def translate(op: Reading) -> Meaning:
    encoding, forward = op.get("encoding"), op.get("direction") == "dim_to_lvl"
    require(isinstance(encoding, Encoding), "expected a sparse encoding")
    require(forward or op.get("direction") == "lvl_to_dim", "expected dim_to_lvl or lvl_to_dim")
    counts = (encoding.rank, len(encoding.levels))
    extents = op.extents("coordinates", counts[not forward])
    given = measure_all(extents)
    expect_all(op.types(), [INDEX] * counts[forward], "results")

    def run(frame: Frame) -> list[Any]:
        at = given(frame)
        if forward:
            return [np.int64(level.part.of(at[level.dimension])) for level in encoding.levels]
        return [convert(n % 2**64, INDEX.dtype) for n in encoding.to_dimensions(at)]

    def emit(e: Emitter) -> Sequence[Item]:
        at = e.extents(extents)
        if forward:
            return [memory.level_coordinate(level, at) for level in encoding.levels]
        return list(encoding.to_dimensions(at))

    single = counts[forward] == 1
    return Meaning(op.types(), (lambda f: run(f)[0]) if single else run, emit=emit, pure=True)
