"""PyTorch's tensors on a GPU. A call with one works on PyTorch's stream, with its allocator."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from rarefy.base import dtypes
from rarefy.base.dtypes import INT64, DType
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.cuda.foreign import Lent, recalled, sparse_operand, storage_order
from rarefy.core.interop.torch import (
    BY_ROWS,
    COMPRESSED_LAYOUTS,
    check_fill,
    format_of,
    layout_of,
    torch,
)
from rarefy.formats.format import from_levels, is_dense
from rarefy.formats.levels import family
from rarefy.formats.storage import Storage, common_index_type
from rarefy.runtime.cuda import driver
from rarefy.runtime.cuda.convert import reformat
from rarefy.runtime.cuda.operand import DenseOperand, DeviceOperand
from rarefy.runtime.cuda.queue import DeviceArray, Queue


@cache
def _ours(dtype: Any) -> DType:
    return dtypes.element_type(str(dtype).removeprefix("torch."))


@cache
def _theirs(dtype: DType) -> Any:
    return getattr(torch, dtype.name)


@cache
def _device(number: int) -> Any:
    return torch.device("cuda", number)


def _current_stream(number: int) -> int:
    # `torch.cuda.current_stream` makes an object, which takes as long as a launch.
    stream: int = torch._C._cuda_getCurrentRawStream(number)
    return stream


def number_of(source: Any) -> int:
    """Negative for a tensor that is not on a GPU."""
    number: int = source.get_device() if getattr(source, "is_cuda", False) else -1
    return number


class Library(Queue):
    def __init__(self, card: driver.Card) -> None:
        self.card, self.stream = card, _current_stream(card.number)

    def allocate(self, length: int, dtype: DType) -> tuple[int, Any]:
        try:
            owner = torch.empty(length, dtype=_theirs(dtype), device=_device(self.card.number))
        except torch.OutOfMemoryError:
            raise MemoryError from None
        return owner.data_ptr(), owner

    def result(self, array: DeviceArray, shape: tuple[int, ...]) -> Any:
        # Not a view, which autograd would not let its caller change in place.
        return array.owner if len(shape) == 1 else array.owner.resize_(shape)

    def view(self, array: DeviceArray, shape: tuple[int, ...], order: tuple[int, ...]) -> Any:
        device, dtype = _device(self.card.number), _theirs(array.dtype)
        if not len(array):
            return torch.empty(shape, dtype=dtype, device=device)
        if isinstance(array.owner, torch.Tensor) and array.owner.is_contiguous():
            flat = array.owner.detach()
        else:
            flat = torch.as_tensor(Lent(array), device=device).view(dtype)
        stored = flat.view([shape[dim] for dim in order])
        return stored.permute(list(map(order.index, range(len(order))))).detach()

    def take(self, source: Any) -> DeviceOperand:
        if source.layout is torch.strided and not source.is_nested:
            return self._dense(source)
        if source.is_nested or source.layout not in (torch.sparse_coo, *COMPRESSED_LAYOUTS):
            raise KindError(f"a nested torch tensor or one in {source.layout} is not supported")
        listed, plain = source.layout is torch.sparse_coo, source.detach()
        values = plain._values() if listed else plain.values()
        # A tensor from inference mode does not count its changes, and a copy does not follow them.
        counted = not source.is_inference() and _is_plain(values)
        state = (source._version, values.data_ptr()) if counted else None
        if (operand := recalled(source, state)) is not None:
            return operand
        if listed and plain.sparse_dim():
            root = self.upload(np.array([0, len(values)], INT64))
            pattern = [root, *map(self._flat, plain._indices())]
        elif not listed and plain.ndim == 2 + plain.dense_dim():
            rows = source.layout in BY_ROWS
            positions = plain.crow_indices() if rows else plain.ccol_indices()
            coordinates = plain.col_indices() if rows else plain.row_indices()
            pattern = [self._flat(positions), self._flat(coordinates)]
        else:
            what = "with no sparse dimension" if listed else "with batch dimensions"
            raise KindError(f"a sparse torch tensor {what} is not supported on a GPU")
        format = format_of(plain, plain.ndim)
        return sparse_operand(self, source, state, format, [*pattern, self._flat(values)])

    def changed(self, target: Any) -> None:
        torch.autograd.graph.increment_version(target)

    def _dense(self, source: Any) -> DeviceOperand:
        order: Any = _in_order(source.dim())
        if not _is_plain(source):
            lazy = source.is_conj() or source.is_neg()
            if lazy or (found := storage_order(source.shape, source.stride())) is None:
                source = source.detach().resolve_conj().resolve_neg().contiguous()
            else:
                order = found
        array = DeviceArray(self, source.data_ptr(), source.numel(), _ours(source.dtype), source)
        return DenseOperand(array, tuple(source.shape), order)

    def _flat(self, dense: Any) -> DeviceArray:
        return self._dense(dense.contiguous()).values


@cache
def _in_order(rank: int) -> tuple[int, ...]:
    return tuple(range(rank))


def _is_plain(dense: Any) -> bool:
    return bool(dense.is_contiguous() and not dense.is_conj() and not dense.is_neg())


def to_torch(tensor: Storage, card: driver.Card) -> Any:
    """It shares the values if the layouts agree, and has a pattern of its own."""
    with Library(card) as queue:

        def view(array: Any, *shape: int) -> Any:
            return queue.view(array, shape, _in_order(len(shape)))

        shape, format = tensor.shape, tensor.format
        if is_dense(format):
            values: Any = tensor.values
            return queue.view(values, shape, tuple(level.dim for level in format.levels))
        check_fill(tensor)
        layout, block, depth = layout_of(format, shape)
        if layout in COMPRESSED_LAYOUTS:
            *pattern, values = tensor.arrays()
            dtype = common_index_type(tensor)
            return torch.sparse_compressed_tensor(
                *(queue.copy(buffer, dtype).owner for buffer in pattern),  # type: ignore[arg-type]
                view(values, len(pattern[1]), *block, *shape[2:]),
                shape,
                layout=layout,
                device=_device(card.number),
                check_invariants=False,
            )
        if math.prod(shape) >= 2**63:
            raise InvalidError(f"PyTorch cannot hold the shape {shape}: it is too large")
        levels = family("coo", range(depth)) + family("dense", range(depth, len(shape)))
        _, *coords, values = reformat(queue, tensor, from_levels(levels)).arrays()
        return torch.sparse_coo_tensor(
            torch.stack([queue.copy(row, INT64).owner for row in coords]),  # type: ignore[arg-type]
            view(values, len(coords[0]), *shape[depth:]),
            shape,
            is_coalesced=True,
            check_invariants=False,
        )
