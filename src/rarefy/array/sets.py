"""A tensor's elements as a set: its stored values, and the fill value if it has a gap."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from rarefy.array.reshaping import reshape, without_blocks
from rarefy.array.tracing import Traced, direct, is_sparse, to_numpy
from rarefy.base import limits
from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError, KindError
from rarefy.core.construct import adopted, asarray
from rarefy.core.tensor import Tensor


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The inverse has the pattern of `ar`. The other results are NumPy arrays."""
    if isinstance(ar, Traced):
        raise KindError("under rf.jit a shape cannot depend on the data, as it does with unique")
    if axis is not None and (ar.ndim, axis) not in ((1, 0), (1, -1)):
        raise KindError("np.unique of a Tensor compares elements, and takes no axis")
    wanted = (True, return_index, return_inverse, return_counts)
    if not is_sparse(ar) or (not equal_nan and ar.fill_value != ar.fill_value):
        # In the second case each gap is a value of its own.
        return np.unique(to_numpy(ar), *wanted[1:], equal_nan=equal_nan)  # type: ignore[call-overload]
    tensor = without_blocks(ar)  # whose padding could reach past the shape
    gaps = tensor.size - tensor.nnz
    elements = np.append(tensor.values, tensor.fill_value) if gaps else tensor.values
    if not any(wanted[1:]):
        return np.unique(elements, equal_nan=equal_nan)
    values, ranks, counts = np.unique(
        elements, return_inverse=True, return_counts=True, equal_nan=equal_nan
    )
    of_gaps, first = ranks[-1] if gaps else 0, None
    inverse = _with_values(tensor, ranks[: tensor.nnz], of_gaps)
    if return_counts and gaps:
        if tensor.size > limits.SIDE:
            raise InvalidError(f"cannot count {tensor.size} elements, which is more than 2**62")
        counts[of_gaps] += gaps - 1
    if return_index:
        first = _first_places(asarray(reshape(inverse, -1)), len(values))
    results = values, first, inverse, counts
    return tuple(result for result, asked in zip(results, wanted, strict=True) if asked)


def _first_places(ranks: Tensor, count: int) -> Array:
    (places,), stored = ranks.to_coords()
    first = np.full(count, ranks.size, np.int64)
    np.minimum.at(first, stored, places)
    if ranks.nnz < ranks.size:
        first_gap = np.count_nonzero(places == np.arange(len(places)))
        np.minimum.at(first, ranks.fill_value, first_gap)
    return first


def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    return direct(partial(_members, invert=invert), element, test_elements)


def _members(element: Any, candidates: Any, invert: bool) -> Any:
    listed = unique(candidates) if isinstance(candidates, Tensor) else candidates
    test = partial(np.isin, test_elements=listed, invert=invert)
    if not is_sparse(element):
        return test(to_numpy(element))
    return _with_values(element, test(element.values), test(element.fill_value))


def _with_values(tensor: Tensor, values: Array, fill: Any) -> Tensor:
    *buffers, _ = tensor._storage.arrays()
    return adopted(tensor.format, tensor.shape, buffers, values, fill_value=fill)
