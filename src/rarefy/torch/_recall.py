"""The quick way to find that a PyTorch sparse tensor is still what a kernel last read.

Reading one afresh takes several times as long as a small kernel. Here its buffers are known by
their addresses, and its indices are compared with the checked copy.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

from rarefy.base.dtypes import Array
from rarefy.base.errors import import_extra
from rarefy.core import interop
from rarefy.core.construct import momentary
from rarefy.core.tensor import Tensor
from rarefy.runtime.twins import same_buffer

torch = import_extra("torch", "torch")


def _coordinates(tensor: Any) -> tuple[Any, ...]:
    values = tensor._values()
    return tensor._indices().data_ptr(), values.data_ptr(), values.shape, tensor.shape


def _rows(tensor: Any) -> tuple[Any, ...]:
    starts, columns, values = tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return starts.data_ptr(), columns.data_ptr(), values.data_ptr(), values.shape, tensor.shape


def _columns(tensor: Any) -> tuple[Any, ...]:
    starts, rows, values = tensor.ccol_indices(), tensor.row_indices(), tensor.values()
    return starts.data_ptr(), rows.data_ptr(), values.data_ptr(), values.shape, tensor.shape


_ADDRESSES = {
    torch.sparse_coo: _coordinates,
    **dict.fromkeys((torch.sparse_csr, torch.sparse_bsr), _rows),
    **dict.fromkeys((torch.sparse_csc, torch.sparse_bsc), _columns),
}


_Comparison: TypeAlias = tuple[Callable[[Any], bool], Any]
_COPIED = 1 << 16  # bytes, up to which a second copy is kept, since `bytes` compares sooner


class _Seen(NamedTuple):
    find: Callable[[Any], tuple[Any, ...]]
    addresses: tuple[Any, ...]
    comparisons: list[_Comparison]
    tensor: Tensor
    held: Any  # the old buffers, so that no new one can have their addresses


_seen: dict[int, _Seen] = {}  # by `id`, for as long as the tensor lives


def recall(source: Any) -> Tensor | None:
    if (seen := _seen.get(id(source))) is None:
        return None
    find, addresses, comparisons, tensor, _ = seen
    if find(source) != addresses:
        return None
    for same, argument in comparisons:
        if not same(argument):
            return None
    return tensor


def _comparison(checked: Array, given: Array) -> _Comparison:
    if checked.nbytes <= _COPIED:
        return checked.tobytes().startswith, given.data
    return partial(same_buffer, checked), given


def read(source: Any) -> Tensor:
    """Any operand, for one call. A PyTorch tensor that needed no tidying can then be recalled."""
    tensor = momentary(source)
    if not isinstance(source, torch.Tensor) or (parts := interop.parts_of(source)) is None:
        return tensor
    *checked, values = tensor._storage.arrays()
    pairs = list(zip(checked[-len(parts.pattern) :], parts.pattern, strict=False))
    alike = (a.dtype == b.dtype and a.shape == b.shape and b.flags.carray for a, b in pairs)
    if values.ctypes.data == parts.values.ctypes.data and all(alike):
        key, forget, find = id(source), _seen.pop, _ADDRESSES[source.layout]
        held = parts, weakref.ref(source, lambda _: forget(key, None))
        _seen[key] = _Seen(find, find(source), list(starmap(_comparison, pairs)), tensor, held)
    return tensor
