"""All that elaboration knows of an operand, and all that it can tell of a result."""

from __future__ import annotations

from typing import Any, NamedTuple

from rarefy.base.dtypes import DType
from rarefy.formats.format import Format
from rarefy.formats.storage import Storage


class TensorType(NamedTuple):
    format: Format
    shape: tuple[int, ...]
    dtype: DType
    fill: Any  # None if only a call can tell it
    weak: bool = False  # a Python number, which takes the type of its neighbour
    raw: bool = False  # its coordinates may be unsorted, and may repeat
    value: Any = None  # of a scalar, if it is known

    @staticmethod
    def of(storage: Storage, weak: bool = False) -> TensorType:
        format, shape, _, values, fill, raw, *_ = storage
        return TensorType(
            format, shape, values.dtype, fill, weak, raw, None if shape else values[0]
        )
