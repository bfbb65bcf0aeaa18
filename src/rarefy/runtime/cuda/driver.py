"""One card, through NVIDIA's driver. It works in the primary context, as PyTorch and CuPy do."""

from __future__ import annotations

import array
from functools import cache
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import DeviceError, InvalidError, NoMemoryError, import_extra
from rarefy.compiler.backends.ptx import BLOCK, ENTRY
from rarefy.loops.statements import Function
from rarefy.runtime.cuda.ptx import ptx_of

_MOST_BLOCKS = 2**31 - 1
_KEPT = 1 << 30  # bytes of freed memory that stay ready for the next result


class Card:
    """All but `free` must be called between `enter` and `leave`. Streams are their handles."""

    def __init__(self, number: int) -> None:
        self.name, self._api = f"cuda:{number}", import_extra("cuda.bindings.driver", "cuda")
        api = self._api
        try:
            self._check(api.cuInit(0))
        except RuntimeError as error:
            raise DeviceError(f"no CUDA device can be used: {error}") from None
        if not 0 <= number < (count := self._check(api.cuDeviceGetCount())):
            raise InvalidError(f"there is no device {self.name}: this machine has {count}")
        self._context = self._check(
            api.cuDevicePrimaryCtxRetain(self._check(api.cuDeviceGet(number)))
        )
        self.number, self._handle, self._pool = number, int(self._context), None
        self._kernels: dict[bytes, Any] = {}
        self._other_streams = False

    def enter(self) -> bool:
        """Makes this the thread's card. True if `leave` must then undo that."""
        if int(self._api.cuCtxGetCurrent()[1] or 0) == self._handle:
            return False
        self._check(self._api.cuCtxPushCurrent(self._context))
        return True

    def leave(self) -> None:
        self._check(self._api.cuCtxPopCurrent())

    def load(self, function: Function) -> Any:
        if (code := ptx_of(function)) not in self._kernels:
            module = self._check(self._api.cuModuleLoadData(code + b"\0"))
            kernel = self._check(self._api.cuModuleGetFunction(module, ENTRY.encode()))
            self._kernels[code] = kernel
        return self._kernels[code]

    def launch(self, kernel: Any, threads: int, words: list[int], stream: int) -> None:
        if (blocks := -(-threads // BLOCK)) > _MOST_BLOCKS:
            raise InvalidError(f"this kernel needs {threads:,} threads, more than a grid holds")
        # The driver wants a list of the parameters' addresses, and the words are the only one.
        packed = array.array("q", words)
        packed.append(0)
        packed[-1] = start = packed.buffer_info()[0]
        listed, self._other_streams = start + 8 * len(words), self._other_streams or stream != 0
        status = self._api.cuLaunchKernel(kernel, blocks, 1, 1, BLOCK, 1, 1, 0, stream, listed, 0)
        if status[0]:
            self._check(status)

    def allocate(self, size: int) -> int:
        """In the order of the default stream."""
        api = self._api
        if self._pool is None:
            properties = api.CUmemPoolProps()
            properties.allocType = api.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
            properties.location.type = api.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
            properties.location.id = self.number
            pool = self._check(api.cuMemPoolCreate(properties))
            threshold = api.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
            self._check(api.cuMemPoolSetAttribute(pool, threshold, api.cuuint64_t(_KEPT)))
            self._pool = pool
        return int(self._check(api.cuMemAllocFromPoolAsync(size, self._pool, 0)))

    def free(self, address: int, lent: bool) -> None:
        entered = self.enter()
        if lent or self._other_streams:  # on which a kernel may still be reading it
            self._api.cuCtxSynchronize()
        self._api.cuMemFreeAsync(address, 0)
        if entered:
            self.leave()

    def clear(self, address: int, size: int, stream: int) -> None:
        self._check(self._api.cuMemsetD8Async(address, 0, size, stream))

    def copy(self, to: int, source: int, size: int, stream: int) -> None:
        self._check(self._api.cuMemcpyDtoDAsync(to, source, size, stream))

    def upload(self, to: int, source: Array, stream: int) -> None:
        self._check(self._api.cuMemcpyHtoDAsync(to, source.ctypes.data, source.nbytes, stream))
        self.wait(stream)

    def download(self, to: np.ndarray[Any, Any], source: int, stream: int) -> None:
        self._check(self._api.cuMemcpyDtoHAsync(to.ctypes.data, source, to.nbytes, stream))
        self.wait(stream)

    def wait(self, stream: int | None) -> None:
        """For one stream, or for all."""
        api = self._api
        self._check(api.cuCtxSynchronize() if stream is None else api.cuStreamSynchronize(stream))

    def _check(self, returned: tuple[Any, ...]) -> Any:
        status = returned[0]
        if status == self._api.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise NoMemoryError(f"{self.name} is out of memory")
        if status:
            raise DeviceError(f"the driver of {self.name} reports {status.name}")
        return returned[-1]


@cache
def card(number: int) -> Card:
    return Card(number)
