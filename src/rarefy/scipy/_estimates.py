"""What a glance at an array says of the time that a job on it takes. Times are in nanoseconds.

The operations' own figures come from `benchmarks/drop_in.py --times`. Where the pattern matters
and is not sampled here, they assume one that suits SciPy.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.scipy._buffers import COMPRESSED, lines

_SAMPLE = np.arange(1, 65) * 0.6180339887 % 1  # evenly spread, but with no period


def _places(count: int) -> Array:
    return (_SAMPLE * count).astype(np.intp)


def checking(*arrays: Any) -> float:
    """To make canonical operands of them, unless one is compressed and must be sorted."""
    return sum(
        compressing(a)[1] if a.format == "coo" else 0.3 * a.nnz + 3 * lines(a) + 140_000
        for a in arrays
    )


def walking(array: Any) -> float:
    """To make an operand of it for a kernel that needs no order."""
    return compressing(array)[1] if array.format == "coo" else 0


def sorting(array: Any) -> tuple[float, float]:
    """SciPy's time and a kernel's, to sort each line."""
    size, count = array.data.size, lines(array)
    return 3 * size * math.log2(1 + size / count), 6 * size + 35 * count


def compressing(array: Any) -> tuple[float, float]:
    """SciPy's time and a kernel's, from COO."""
    size = array.data.size
    if any((row[:200][1:] >= row[:200][:-1]).all() for row in array.coords):
        return 2.4 * size, 5 * size
    scipy, kernel = sorting(array)
    return scipy + 8 * size, kernel + 8 * size


def is_regular(array: Any) -> bool:
    """Whether most lines end as the one before, or one place on, as those of a stencil do.

    The processor then predicts the branches of SciPy's loops, which run several times as fast.
    """
    if array.format not in COMPRESSED or not array.data.size:
        return False
    at = _places(lines(array) - 1)
    ends = (array.indptr.take([at + 1, at + 2], mode="clip") - 1).clip(0)
    earlier, later = array.indices.take(ends, mode="clip")
    return bool(2 * np.count_nonzero((later == earlier) | (later == earlier + 1)) > len(at))


def look_alike(first: Any, second: Any) -> bool:
    """Whether the two seem to have one pattern."""
    if first.format not in COMPRESSED or (first.format, first.nnz) != (second.format, second.nnz):
        return False
    at = _places(first.nnz)
    return bool(first.nnz and (first.indices[at] == second.indices[at]).all())


def multiplications(left: Any, right: Any) -> float:
    if left.format == right.format == "csc":
        left, right = right, left
    elif not left.format == right.format == "csr":
        return float(left.nnz * right.nnz / right.shape[0])
    met = left.indices[_places(left.nnz)] if left.nnz else np.zeros(1, int)
    return float(left.nnz * (right.indptr[met + 1] - right.indptr[met]).mean())
