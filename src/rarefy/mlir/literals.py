"""Numbers, and the contents of `dense<...>` and `sparse<...>`."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, convert
from rarefy.base.errors import InvalidError
from rarefy.mlir import limits
from rarefy.mlir.source import require
from rarefy.mlir.types import INDEX, Scalar, Shaped

_TOKEN = re.compile(r'[][(),]|"[^"]*"|-?\s*[\w.]+(?:(?<=[eE])[-+]\d+)?|\S')
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"-?(0x[0-9A-Fa-f]+|[0-9]+)")


class Bits(int):
    """An integer written in hexadecimal, which a float type reads as its bit pattern."""


@dataclass(frozen=True, slots=True)
class Elements:
    """A tensor's contents as written. `dense` has one part and `sparse` two, unless empty."""

    kind: str
    parts: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Entries:
    coordinates: Array  # (rank, count)
    values: Array


def number(text: str) -> int | float:
    text = "".join(text.split())
    require(len(text) <= limits.DIGITS, f"a number may have at most {limits.DIGITS} digits")
    if text in ("true", "false"):
        return text == "true"
    if _DECIMAL.fullmatch(text):
        return float(text)
    require(_INTEGER.fullmatch(text), f"expected a number, found '{text}'")
    return Bits(text, 16) if "x" in text else int(text)


def elements(text: str) -> Elements:
    kind, _, body = text[:-1].partition("<")
    open_lists: list[tuple[str, list[Any]]] = [("", [])]
    previous = "["
    for token in _TOKEN.findall(body):
        # A comma or a closer follows an entry, and nothing else does; `[]` is the exception.
        valid = (token in ",])") != (previous in "[(,") or previous + token == "[]"
        require(valid, f"unexpected '{token[:20]}' in a constant")
        if token in "[(":
            open_lists.append(("]" if token == "[" else ")", []))
        elif token in "])":
            closer, entries = open_lists.pop()
            require(closer == token, f"unmatched '{token}' in a constant")
            open_lists[-1][1].append(entries if token == "]" else tuple(entries))
        elif token != ",":
            open_lists[-1][1].append(token[1:-1] if token[0] == '"' else number(token))
        previous = token
    require(len(open_lists) == 1 and previous != ",", "a constant ends too early")
    return Elements(kind.strip(), tuple(open_lists[0][1]))


def resource(digits: str) -> Elements:
    """What `dense_resource<...>` names: four bytes that give an alignment, and then the data."""
    try:
        return Elements("dense", (bytes.fromhex(digits[8:]),))
    except ValueError:
        raise InvalidError("a resource must be a string of hexadecimal bytes") from None


def scalar_constant(written: Any, element: Scalar) -> Any:
    if element.family == "complex":
        require(isinstance(written, tuple) and len(written) == 2, "expected (real, imaginary)")
        parts = (scalar_constant(part, element.part) for part in written)
        return element.dtype.type(complex(*parts))
    if element.family == "integer":
        require(isinstance(written, int), f"expected an integer for {element}")
    elif isinstance(written, float):
        return convert(written, element.dtype)
    else:
        require(isinstance(written, Bits), f"a constant of type {element} needs a decimal point")
    bits = element.bits
    require(-(2 ** (bits - 1)) <= written < 2**bits, f"{written} does not fit in {element}")
    return np.array(written % 2**bits, f"u{element.dtype.itemsize}").view(element.dtype)[()]


def dense_constant(written: Elements, shaped: Shaped) -> Array:
    """The contents, with rank 0 where one value stands for every element."""
    shape = shaped.static_shape
    require(len(written.parts) == 1 or (not written.parts and 0 in shape), "expected one list")
    if not written.parts:
        return np.zeros((), shaped.element.dtype)
    return _array(written.parts[0], shape, shaped.element)


def sparse_constant(written: Elements, shaped: Shaped) -> Entries:
    shape = shaped.static_shape
    require(shape and len(written.parts) in (0, 2), "expected coordinates and values")
    listed, values = written.parts or ([], [])
    if not isinstance(listed, list):
        listed = [[listed] * len(shape)]
    elif len(shape) == 1:
        listed = [entry if isinstance(entry, list) else [entry] for entry in listed]
    coordinates = _array(listed, (len(listed), len(shape)), INDEX)
    inside = (coordinates >= 0) & (coordinates < np.array(shape))
    require(inside.all(), f"a coordinate lies outside {shaped}")
    numbers = np.broadcast_to(_array(values, (len(listed),), shaped.element), len(listed))
    coordinates, first = np.unique(coordinates, axis=0, return_index=True)
    return Entries(coordinates.T, numbers[first])


def check_size(shape: tuple[int, ...]) -> None:
    require(
        math.prod(max(side, 1) for side in shape) <= limits.ELEMENTS,
        f"a dense constant or a vector may have at most {limits.ELEMENTS} elements",
    )


def _array(written: Any, shape: tuple[int, ...], element: Scalar) -> Array:
    if isinstance(written, bytes):
        count = math.prod(shape)
        fits = len(written) == count * element.dtype.itemsize
        require(fits, f"a resource of {len(written)} bytes does not hold {count} of {element}")
        check_size(shape)
        found = np.frombuffer(written, np.uint8 if element.bits == 1 else element.dtype)
        return found.astype(element.dtype, copy=False).reshape(shape)
    if isinstance(written, str):
        return _from_hexadecimal(written, shape, element)
    if not isinstance(written, list):
        return np.array(scalar_constant(written, element))
    flat = [written]
    for side in shape:
        fits = all(isinstance(row, list) and len(row) == side for row in flat)
        require(fits, f"the constant's lists do not have the shape {list(shape)}")
        flat = [entry for row in flat for entry in row]
    check_size(shape)
    return np.array([scalar_constant(x, element) for x in flat], element.dtype).reshape(shape)


def _from_hexadecimal(text: str, shape: tuple[int, ...], element: Scalar) -> Array:
    require(text.startswith("0x"), "expected a string of hexadecimal bytes")
    try:
        data = bytes.fromhex(text[2:])
        if element.bits == 1:
            return _from_bits(data, shape)
        found = np.frombuffer(data, element.dtype)
        return found.reshape(() if found.size == 1 else shape)
    except ValueError:
        raise InvalidError(f"the string does not hold {math.prod(shape)} of {element}") from None


def _from_bits(data: bytes, shape: tuple[int, ...]) -> Array:
    """MLIR 22 packs `i1` eight to a byte, and later releases give each a byte."""
    found, count = np.frombuffer(data, np.uint8), math.prod(shape)
    if data in (b"\x00", b"\xff"):
        return np.array(data != b"\x00")
    if len(found) == -(-count // 8):
        found = np.unpackbits(found, count=count, bitorder="little")
    return found.astype(bool).reshape(shape)
