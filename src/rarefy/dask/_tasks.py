"""What workers run. Each task is one of these objects, called with other tasks' results."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from rarefy.base.dtypes import DType
from rarefy.base.errors import RangeError
from rarefy.compiler.notation.stages import Shape
from rarefy.core.construct import asarray
from rarefy.core.tensor import Tensor
from rarefy.dask._chunks import blank, sliced
from rarefy.formats.format import Format

_ELEMENT = re.compile(r"([\w']+)\.(\d+)(?:\[([\d, ]+)\])?")


def keep_to_one_thread() -> None:
    """Slicing and conversion are kernels too, and Dask already runs a task on each core.

    Dask does the same for OpenMP in the processes that it starts. Others may be the user's own.
    """
    if "RAREFY_NUM_THREADS" not in os.environ and "distributed" in sys.modules:
        with suppress(ValueError):  # not on a worker
            if sys.modules["distributed"].get_worker().nanny:
                os.environ["RAREFY_NUM_THREADS"] = "1"


@dataclass(frozen=True, slots=True)
class Cut:
    """A part of a chunk. It is a task of its own so that a halo is all that is sent."""

    spans: tuple[tuple[int, int], ...]

    def __call__(self, chunk: Any) -> Any:
        keep_to_one_thread()
        return sliced(chunk, tuple(slice(*span) for span in self.spans))


@dataclass(frozen=True, slots=True)
class Join:
    """Parts side by side as one chunk. They come in row-major order."""

    counts: tuple[int, ...]

    def __call__(self, *parts: Any) -> Any:
        keep_to_one_thread()
        joined = [part if isinstance(part, np.ndarray) else asarray(part) for part in parts]
        for axis, count in reversed(list(enumerate(self.counts))):
            if count > 1:
                runs = range(0, len(joined), count)
                joined = [np.concatenate(joined[n : n + count], axis) for n in runs]
        padded = isinstance(parts[0], Tensor) and isinstance(joined[0], np.ndarray)
        return asarray(joined[0], fill_value=parts[0].fill_value) if padded else joined[0]


@dataclass(frozen=True, slots=True)
class Spread:
    """Some rows of a dense box, in their places. The others are not read, and take no memory."""

    shape: Shape
    dtype: DType
    starts: tuple[int, ...]

    def __call__(self, *parts: Any) -> Any:
        box = np.zeros(self.shape, self.dtype)
        for start, part in zip(self.starts, parts, strict=True):
            box[start : start + len(part)] = part
        return box


@dataclass(frozen=True, slots=True)
class Compute:
    """A kernel on one block of the indices. None stands for a partial sum that is zero."""

    kernel: Callable[..., Any]
    names: tuple[str, ...]
    corners: tuple[tuple[int, ...], ...]  # where each operand starts in its array
    numbers: dict[str, Any]  # offsets and scalar operands
    sizes: dict[str, int]
    factors: frozenset[str]  # operands without whose entries a partial sum is zero
    fill: Any  # the result's, if it is known

    def __call__(self, *chunks: Any) -> Any:
        keep_to_one_thread()
        operands = dict(zip(self.names, chunks, strict=True))
        if any(_is_zero(operands[name]) for name in self.factors):
            return None
        try:
            result = self.kernel(self.sizes, **operands, **self.numbers)
        except RangeError as error:
            raise RangeError(_ELEMENT.sub(self._in_array, str(error))) from None
        # Inside a padded operand a block has no gaps, and so nothing to derive a fill value from.
        full = isinstance(result, Tensor) and result.nnz == math.prod(result.shape)
        return result.with_fill_value(self.fill) if full and self.fill is not None else result

    def _in_array(self, element: re.Match[str]) -> str:
        """An error's `ids.0[3, 1]` or `E.1`, by the array's own name and coordinates."""
        name, number, inside = element.groups()
        if inside is None:
            return name
        pairs = zip(inside.split(", "), self.corners[int(number)], strict=True)
        return f"{name}[{', '.join(str(int(at) + start) for at, start in pairs)}]"


@dataclass(frozen=True, slots=True)
class Zeros:
    shape: Shape
    format: Format
    dtype: DType


@dataclass(frozen=True, slots=True)
class Combine:
    """One node of a reduction's tree. The root knows what to give if every part is None."""

    kernel: Callable[..., Any]
    zeros: Zeros | None

    def __call__(self, *parts: Any) -> Any:
        if present := [part for part in parts if part is not None]:
            return reduce(lambda left, right: self.kernel(left=left, right=right), present)
        return self.zeros and blank(self.zeros.shape, self.zeros.format, self.zeros.dtype)


def _is_zero(chunk: Any) -> bool:
    return isinstance(chunk, Tensor) and not chunk.nnz and bool(chunk.fill_value == 0)
