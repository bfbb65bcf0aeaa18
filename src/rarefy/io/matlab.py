"""MATLAB's `.mat`. Version 7.3 is HDF5, and versions 5 to 7 are a tree of tagged elements.

NumPy reads those elements here, because SciPy's `loadmat` indexes a table with each tag unchecked:
one damaged byte ends the process.
"""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import adopted
from rarefy.core.tensor import Tensor
from rarefy.io import hdf5_arrays
from rarefy.io.contents import Request
from rarefy.io.source import Source

_HEADER = 128  # bytes, which end in the version and the byte order
_ORDERS = {b"\0\1IM": "<", b"\1\0MI": ">"}
_VERSION_7_3 = (b"\0\2IM", b"\2\0MI")

# An element's tag says how it is stored. An array's class says what it is, which may be wider.
_STORED = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_STORED |= {12: "i8", 13: "u8"}
_ARRAY, _COMPRESSED = 14, 15
_STRUCT, _SPARSE = 2, 5
_CLASSES = dict(enumerate(["f8", "f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 5))
_COMPLEX, _LOGICAL = 0x800, 0x200


@dataclass(frozen=True, slots=True)
class _Element:
    tag: int
    data: memoryview
    order: str

    def numbers(self) -> Array:
        if self.tag not in _STORED:
            raise InvalidError(f"damaged: expected numbers, found an element of type {self.tag}")
        return np.frombuffer(self.data, self.order + _STORED[self.tag])

    def children(self, padding: int = 8) -> Iterator[_Element]:
        at = 0
        while at < len(self.data):
            tag, size = struct.unpack_from(f"{self.order}II", self.data, at)
            start, at = at + 8, at + 8 + size + -size % padding
            if tag >> 16:  # up to four bytes share the tag's word
                tag, size, start, at = tag & 0xFFFF, tag >> 16, start - 4, start
            if start + size > len(self.data):
                raise InvalidError("damaged: the file ends in the middle of a variable")
            yield _Element(tag, self.data[start : start + size], self.order)


@dataclass(frozen=True, slots=True)
class _Variable:
    flags: int  # the lowest byte is the class
    shape: tuple[int, ...]
    parts: list[_Element]

    def value(self) -> Array | Tensor:
        if self.flags & 0xFF != _SPARSE:
            return self._values(self.parts, math.prod(self.shape)).reshape(self.shape, order="F")
        rows, positions = (part.numbers() for part in self.parts[:2])
        count, parts = int(positions[-1]), self.parts[2:]
        if self.flags & _LOGICAL and len(parts[0].data) < 8 * count:
            parts = [_Element(2, parts[0].data, "|")]  # MATLAB tags these bytes as doubles
        buffers = [positions.astype(np.int32), rows[:count].astype(np.int32)]
        return adopted("csc", self.shape, buffers, self._values(parts, count))

    def _values(self, parts: list[_Element], count: int) -> Array:
        dtype = np.dtype(bool if self.flags & _LOGICAL else _CLASSES[self.flags & 0xFF])
        if not self.flags & _COMPLEX:
            return parts[0].numbers()[:count].astype(dtype)
        values = parts[0].numbers()[:count].astype(np.result_type(dtype, np.complex64))
        values.imag = parts[1].numbers()[:count]
        return values


def read(source: Source, request: Request) -> Tensor:
    header = source.stream.read(_HEADER)
    if header[-4:] in _VERSION_7_3:
        return hdf5_arrays.read(source, request)
    arrays: dict[str, Any]
    if order := _ORDERS.get(header[-4:]):
        arrays = dict(_variables(_Element(0, memoryview(source.stream.read()), order)))
    elif 0 in header[:4]:
        arrays = _version_4(source)
    else:
        raise InvalidError("this is not a binary MATLAB file; save it with -v7 or -v7.3")
    # A single number beside a matrix is a note about it.
    names = [name for name in arrays if request.key or arrays[name].shape != (1, 1)]
    array = arrays[request.choose(names or arrays, ["Problem.A"])]
    return request.from_array(array.value() if isinstance(array, _Variable) else array)


def _variables(file: _Element) -> Iterator[tuple[str, _Variable]]:
    for element in file.children(padding=1):
        if element.tag == _COMPRESSED:
            inflated = _Element(0, memoryview(zlib.decompress(element.data)), file.order)
            element = next(inflated.children())
        yield from _arrays(element, None)


def _arrays(element: _Element, name: str | None) -> Iterator[tuple[str, _Variable]]:
    """A variable if it holds numbers, or else those of its fields. Cells and text are left out."""
    if element.tag != _ARRAY:
        raise InvalidError(f"damaged: expected a variable, found an element of type {element.tag}")
    children = element.children()
    flags = int(next(children).numbers()[0]) if element.data else 0
    if flags & 0xFF not in (_STRUCT, *_CLASSES):
        return
    sides, label, *parts = children
    name, shape = name or _text(label.data), tuple(sides.numbers().tolist())
    if min(shape) < 0:
        raise InvalidError(f"damaged: {name} has the shape {shape}")
    if flags & 0xFF != _STRUCT:
        if name:  # MATLAB keeps the state of its objects in an array with no name
            yield name, _Variable(flags, shape, parts)
    elif shape == (1, 1):
        width, labels = int(parts[0].numbers()[0]), parts[1].data
        for n, field in enumerate(parts[2:]):
            yield from _arrays(field, f"{name}.{_text(labels[n * width : (n + 1) * width])}")


def _text(data: memoryview) -> str:
    return bytes(data).partition(b"\0")[0].decode(errors="replace")


def _version_4(source: Source) -> dict[str, Any]:
    """SciPy reads this version in Python, safely."""
    import scipy.io

    source.stream.seek(0)
    with np.errstate(invalid="raise"):  # an index that is not a number
        found = scipy.io.loadmat(source.stream, spmatrix=False)
    return {name: array for name, array in found.items() if array.dtype.kind in "iufc"}
