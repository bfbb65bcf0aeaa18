"""CuPy's arrays. A call with one works on CuPy's stream, with its allocator."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from rarefy.base.dtypes import INT32, INT64, DType, element_type
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.cuda.foreign import Lent, sparse_operand, storage_order
from rarefy.formats.format import at_rank, is_dense
from rarefy.formats.storage import Storage
from rarefy.runtime.cuda import driver
from rarefy.runtime.cuda.convert import reformat
from rarefy.runtime.cuda.operand import DenseOperand, DeviceOperand
from rarefy.runtime.cuda.queue import DeviceArray, Queue

cupy = importlib.import_module("cupy")
_PATTERNS = {"csr": ("indptr", "indices"), "csc": ("indptr", "indices"), "coo": ("row", "col")}


def number_of(source: Any) -> int:
    number: int = (source if isinstance(source, cupy.ndarray) else source.data).device.id
    return number


class Library(Queue):
    """CuPy allocates on the current device, which is this queue's while it is entered."""

    def __init__(self, card: driver.Card) -> None:
        self.card, self.stream = card, cupy.cuda.get_current_stream(card.number).ptr

    def allocate(self, length: int, dtype: DType) -> tuple[int, Any]:
        memory = cupy.cuda.alloc(length * dtype.itemsize)
        return memory.ptr, memory

    def result(self, array: DeviceArray, shape: tuple[int, ...]) -> Any:
        return cupy.ndarray(shape, array.dtype, array.owner)

    def view(self, array: DeviceArray, shape: tuple[int, ...], order: tuple[int, ...]) -> Any:
        if not len(array):
            return cupy.empty(shape, array.dtype)
        stored = cupy.ndarray(
            [shape[dim] for dim in order], array.dtype, cupy.asarray(Lent(array)).data
        )
        return stored.transpose(list(map(order.index, range(len(order)))))

    def take(self, source: Any) -> DeviceOperand:
        if isinstance(source, cupy.ndarray):
            return self._dense(source)
        if (names := _PATTERNS.get(getattr(source, "format", ""))) is None:
            raise KindError(f"CuPy's {type(source).__name__} is not supported; call tocsr()")
        parts = (cupy.ascontiguousarray(getattr(source, name)) for name in (*names, "data"))
        buffers = [self._dense(part).values for part in parts]
        if source.format == "coo":
            buffers.insert(0, self.upload(np.array([0, len(source.data)], INT64)))
        # CuPy does not count changes, so the pattern is compared with its copy at each call.
        return sparse_operand(self, source, None, at_rank(source.format, 2), buffers)

    def _dense(self, source: Any) -> DeviceOperand:
        order: Any = tuple(range(source.ndim))
        if not source.flags.c_contiguous:
            strides = [stride / source.itemsize for stride in source.strides]
            if (found := storage_order(source.shape, strides)) is None:
                source = cupy.ascontiguousarray(source)
            order = found or order
        array = DeviceArray(self, source.data.ptr, source.size, element_type(source.dtype), source)
        return DenseOperand(array, source.shape, order)


def to_cupy(tensor: Storage, card: driver.Card) -> Any:
    """It shares the values if the layouts agree, and has a pattern of its own."""
    with Library(card) as queue:
        if is_dense(tensor.format):
            values: Any = tensor.values
            return queue.view(values, tensor.shape, tuple(l.dim for l in tensor.format.levels))
        if (
            len(tensor.shape) != 2
            or tensor.fill != 0
            or max(*tensor.shape, *tensor.counts()) >= 2**31
        ):
            raise InvalidError(
                "CuPy's sparse arrays are matrices with 32-bit indices, whose gaps are 0, "
                f"but this has the shape {tensor.shape} and the fill value {tensor.fill}"
            )
        kind = "csc" if tensor.format == "csc" else "csr"
        *pattern, values = reformat(queue, tensor, at_rank(kind, 2)).arrays()
        copies = (queue.copy(buffer, INT32) for buffer in reversed(pattern))  # type: ignore[arg-type]
        buffers = (queue.view(array, (len(array),), (0,)) for array in (values, *copies))
        matrix = getattr(importlib.import_module("cupyx.scipy.sparse"), f"{kind}_matrix")
        return matrix(tuple(buffers), shape=tensor.shape)
