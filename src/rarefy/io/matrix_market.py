"""Matrix Market, with the `vector` objects of other readers and the `tensor` objects of TACO."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.tensor import Tensor
from rarefy.formats.format import is_dense
from rarefy.io import lines, printing
from rarefy.io.body import read_body
from rarefy.io.contents import Request
from rarefy.io.entries import FIELDS, PATTERN, Body
from rarefy.io.files import create
from rarefy.io.source import Source
from rarefy.io.symmetry import (
    SYMMETRIES,
    check_symmetry,
    mirror_entries,
    mirror_triangle,
    triangle_size,
)

_BANNER = re.compile(r"\s*%+\s*matrixmarket\b", re.IGNORECASE)
_EXAMPLE = "%%MatrixMarket matrix coordinate real general"
_RANKS = {"matrix": 2, "vector": 1, "tensor": None}


@dataclass(frozen=True, slots=True)
class Header:
    shape: tuple[int, ...]
    symmetry: str  # "general", or one of SYMMETRIES
    body: Body

    @property
    def dense(self) -> bool:
        return not self.body.bounds


def read(source: Source, request: Request) -> Tensor:
    with source.text() as stream:
        header = read_header(stream)
        entries = read_body(stream, header.body.read_as(request.dtype), source)
    if header.dense:
        return request.from_array(_dense_array(entries.values, header))
    if header.symmetry == "general":
        return request.from_entries(entries, header.shape)
    whole = mirror_entries(entries, header.shape[0], header.symmetry, request.dtype)
    return request.from_array(whole)


def read_header(stream: TextIO) -> Header:
    """The banner and the size line. The stream is left at the line after them."""
    numbered = lines.numbered_lines(stream)
    line, (kind, layout, field_name, symmetry) = _banner(numbered)
    _expect(kind, _RANKS, "object", line)
    _expect(layout, ("coordinate", "array"), "format", line)
    _expect(field_name, FIELDS, "field", line)
    _expect(symmetry, ("general", *SYMMETRIES), "symmetry", line)
    dense, field = layout == "array", FIELDS[field_name]
    if dense and field == PATTERN:
        raise lines.malformed(line, "an array lists values, so its field cannot be pattern")

    line, text = _size_line(numbered, line)
    words = lines.words(text)
    sides = words if dense else words[:-1]
    if not sides or _RANKS[kind] not in (None, len(sides)):
        wanted = {"matrix": "rows and columns", "vector": "length", "tensor": "shape"}[kind]
        wanted += "" if dense else ", then its number of entries"
        found = lines.quote(text) + lines.separator_hint(text)
        raise lines.malformed(line, f"expected the {kind}'s {wanted}, found {found}")
    shape = lines.shape(sides, line)
    count = math.prod(shape) if dense else lines.entry_count(words[-1], line)
    if symmetry != "general":
        try:
            check_symmetry(symmetry, shape)
        except InvalidError as error:
            raise lines.malformed(line, str(error)) from None
        count = triangle_size(shape[0], symmetry) if dense else count
    return Header(shape, symmetry, Body(() if dense else shape, field, count, line))


def _banner(numbered: Iterator[tuple[int, str]]) -> tuple[int, list[str]]:
    first = (1, "")
    for line, text in numbered:
        if start := _BANNER.match(text):
            if len(words := lines.words(text[start.end() :].lower())) == 4:
                return line, words
            first = line, text
            break
        if text.strip() and not first[1]:
            first = line, text
        if lines.words(text):
            break
    found = lines.quote(first[1]) + lines.separator_hint(first[1]) if first[1] else "nothing"
    raise lines.malformed(first[0], f"expected a banner such as {_EXAMPLE!r}, found {found}")


def _size_line(numbered: Iterator[tuple[int, str]], line: int) -> tuple[int, str]:
    for line, text in numbered:
        if lines.words(text):
            return line, text
    raise lines.malformed(line, "the file ends before its size line")


def _expect(word: str, known: Collection[str], what: str, line: int) -> None:
    if word not in known:
        cause = f"unknown {what} {lines.quote(word)}; expected one of {', '.join(known)}"
        raise lines.malformed(line, cause)


def _dense_array(values: Array, header: Header) -> Array:
    if header.symmetry != "general":
        return mirror_triangle(values, header.shape[0], header.symmetry)
    try:
        return np.ascontiguousarray(values.reshape(header.shape, order="F"))
    except ValueError:  # only an empty array gets here with sides that NumPy cannot multiply
        cause = f"the shape {header.shape} is too large for a dense array"
        raise lines.malformed(header.body.header_lines, cause) from None


def write(path: Path, tensor: Tensor, vector: str = "vector") -> None:
    """`vector` is the object's name at rank 1."""
    if tensor.ndim == 0:
        raise InvalidError("Matrix Market cannot hold a scalar; write .tns, .npy or .h5")
    printing.require_zero_fill(tensor, "Matrix Market")
    if is_dense(tensor.format):
        coords, values = [], tensor.to_numpy().ravel(order="F")
        layout, sizes = "array", tensor.shape
    else:
        table, values = tensor.to_coords()
        coords, layout, sizes = list(table), "coordinate", (*tensor.shape, len(values))
    kind = {1: vector, 2: "matrix"}.get(tensor.ndim, "tensor")
    field = printing.field_for(values)
    with create(path) as stream:
        stream.write(f"%%MatrixMarket {kind} {layout} {field.name} general\n".encode())
        stream.write(f"{' '.join(map(str, sizes))}\n".encode())
        printing.print_entries(stream, coords, values, field)


def write_for_taco(path: Path, tensor: Tensor) -> None:
    write(path, tensor, vector="tensor")
