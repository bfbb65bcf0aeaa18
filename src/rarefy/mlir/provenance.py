"""What MLIR's buffers would show of a tensor that rarefy's do not, kept by how it was made."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import NamedTuple

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.mlir.encodings import Encoding


class Window(NamedTuple):
    """A slice is a copy here. In MLIR it is the whole tensor's buffers, with these numbers."""

    whole: Tensor
    offsets: Sequence[int]
    strides: Sequence[int]


# By identity, since a tensor has no hash.
_windows: dict[int, Window] = {}
_assembled: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def note_window(piece: Tensor, window: Window) -> None:
    _windows[id(piece)] = window
    weakref.finalize(piece, _windows.pop, id(piece), None)


def window_of(piece: Tensor) -> Window:
    if id(piece) not in _windows:
        raise InvalidError("expected a slice that tensor.extract_slice made of a sparse tensor")
    return _windows[id(piece)]


def backing(tensor: Tensor, encoding: Encoding) -> Tensor:
    """The tensor whose buffers a program sees."""
    return asarray(window_of(tensor).whole, encoding.format) if encoding.slices else tensor


def note_assembled(tensor: Tensor) -> None:
    """Every value of this tensor is an entry, its zeros too."""
    _assembled[id(tensor)] = tensor


def unpadded(tensor: Tensor, array: Array) -> Array:
    """rarefy fills a structured group up with zeros, where MLIR stores just its entries."""
    if tensor.format.levels[-1].kind.name != "structured" or id(tensor) in _assembled:
        return array
    entries = tensor.values != 0
    return array if entries.all() else array[entries]


def stored_values(tensor: Tensor) -> Array:
    return unpadded(tensor, tensor.values)
