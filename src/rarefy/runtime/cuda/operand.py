"""An operand on a card, and what a plan may know of it."""

from __future__ import annotations

import math
from typing import Any

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array
from rarefy.compiler.cells import rounded
from rarefy.formats.format import from_levels
from rarefy.formats.kinds import Buffers
from rarefy.formats.levels import family
from rarefy.formats.storage import Storage
from rarefy.runtime.cuda.queue import DeviceArray
from rarefy.runtime.operand import Operand

ALIGNMENT = 16  # bytes, of the widest load
_KINDS = 1024
_alike: dict[Any, tuple[str, tuple[Array, ...]]] = {}  # signatures, and fill values to pass


class DeviceOperand(Operand):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        values: Any = storage.values
        self.values: DeviceArray = values
        # The results of one step are alike from call to call, and each is soon an operand.
        arrays = storage.arrays()
        exact = (
            *(storage.format._spelling, storage.shape, storage.fill.tobytes(), storage.raw),
            *(values.address % ALIGNMENT, *[(array.dtype, len(array)) for array in arrays]),
        )
        if (known := _alike.get(exact)) is None:
            if len(_alike) >= _KINDS:
                _alike.clear()
            signature = f"{self.signature}{values.address % ALIGNMENT}"
            known = _alike[exact] = signature, self.arrays[len(arrays) :]
        self.__dict__.update(signature=known[0], arrays=arrays + known[1])

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The length of a row decides its lanes, so it is known to within a fifth."""
        exact, counts = self.storage.counts(), list[int]()
        for n, (level, count) in enumerate(zip(self.storage.format.levels, exact, strict=True)):
            if n and count and not level.kind.full:
                halves = round(2 * math.log2(count / exact[n - 1]))
                counts.append(math.ceil(counts[-1] * 2 ** (halves / 2)))
            else:
                counts.append(rounded(count))
        return tuple(counts)


class DenseOperand(DeviceOperand):
    """An array whose dimensions lie in `order`. A repeated call needs no `Storage` for it."""

    weak = False

    def __init__(self, values: DeviceArray, shape: tuple[int, ...], order: tuple[int, ...]) -> None:
        self.values, self._shape, self._order = values, shape, order
        self.__dict__["arrays"] = (values,)
        self.__dict__["signature"] = values.dtype, shape, order, values.address % ALIGNMENT

    @cached_property
    def storage(self) -> Storage:  # type: ignore[override]
        values: Any = self.values
        format, levels = from_levels(family("dense", self._order)), (Buffers(),) * len(self._order)
        return Storage(format, self._shape, levels, values, values.dtype.type(0))
