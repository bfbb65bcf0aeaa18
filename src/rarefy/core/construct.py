"""The ways to make a `Tensor`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, DType, element_type
from rarefy.base.errors import InvalidError
from rarefy.core import intake, interop
from rarefy.core.sampling import random_coords
from rarefy.core.sharing import Shared
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import checked_shape
from rarefy.formats.format import Spelling
from rarefy.formats.storage import Storage, is_frozen, map_pattern, same_gaps, with_default_widths
from rarefy.runtime import budget
from rarefy.runtime.convert import reformat, retype

__all__ = ["asarray", "from_buffers", "from_coords", "random"]


def asarray(
    obj: Any, format: Spelling | None = None, *, dtype: Any = None, fill_value: Any = None
) -> Tensor:
    """A `Tensor` from an array-like, a SciPy, pydata or PyTorch array, or a `Tensor`.

    With no `format` it keeps the source's layout, or the nearest, and shares the buffers.
    Dense to sparse leaves out the elements that equal `fill_value`, which is 0 unless given.
    """
    wanted = None if dtype is None else element_type(dtype)
    if not isinstance(obj, Tensor) and interop.is_on_gpu(obj):
        obj = interop.gpu_calls().as_tensor(obj)
    tensor = obj if isinstance(obj, Tensor) else _wrapped(obj, format, wanted, fill_value)
    if wanted is not None:
        tensor = tensor.astype(wanted, copy=False)
    if fill_value is not None and isinstance(obj, Tensor):
        tensor = tensor.with_fill_value(fill_value)
    return tensor if format is None else tensor.asformat(format)


def _wrapped(obj: Any, format: Spelling | None, dtype: DType | None, fill_value: Any) -> Tensor:
    """Buffers that were just checked are converted at once, which saves a copy of the pattern."""
    storage = retype(interop.from_foreign(obj, dtype) or intake.over_elements(obj, dtype), dtype)
    if fill_value is not None:
        fill = intake.checked_fill(fill_value, storage.values.dtype)
        if not interop.is_foreign(obj) and not same_gaps(storage, fill):
            storage = intake.over_elements(obj, dtype)  # pandas' columns count as elements
        storage = storage._replace(fill=fill)
    if format is not None and (other := reformat(storage, format)).values is not storage.values:
        return _apart(other, sealed=True)
    if storage.borrowed and (parts := interop.parts_of(obj)) and parts.lend_to(storage):
        return Tensor._wrap(storage, Shared.lent(storage, obj))
    return _apart(storage)


def _apart(storage: Storage, sealed: bool = False) -> Tensor:
    """With no index buffer that the caller could write to."""
    return Tensor._result(map_pattern(storage, np.copy) if storage.borrowed else storage, sealed)


def momentary(obj: Any) -> Tensor:
    """As `asarray`, for one operation: it need not follow later changes to a foreign array."""
    storage = None if type(obj) in (Tensor, np.ndarray) else interop.snapshot(obj)
    return asarray(obj) if storage is None else Tensor._wrap(storage)


def from_coords(
    coords: Any,
    values: Any,
    shape: Sequence[int],
    format: Spelling = "coo",
    *,
    dtype: Any = None,
    fill_value: Any = 0,
) -> Tensor:
    """A `Tensor` from coordinates of shape (ndim, n) and n values, in any order.

    Duplicates add up, after the cast to `dtype`. If `values` has the shape (n, *rest), those are
    the last dimensions, and have no coordinates. They are dense, unless `format` covers them.
    """
    storage = intake.over_coords(coords, values, shape, format, dtype=dtype, fill_value=fill_value)
    sealed = isinstance(values, list | tuple) or not np.may_share_memory(storage.values, values)
    return Tensor._result(with_default_widths(storage, copy=storage.borrowed), sealed)


def from_buffers(
    format: Spelling,
    shape: Sequence[int],
    buffers: Sequence[Any],
    values: Any,
    *,
    fill_value: Any = 0,
) -> Tensor:
    """A `Tensor` over existing buffers: for each level its positions, then its coordinates.

    They are checked, and shared if they are sorted and unique. Otherwise they are copied.
    """
    storage = intake.over_buffers(format, shape, buffers, values, fill_value)
    pattern = storage.arrays()[:-1]
    if storage.borrowed and all(map(is_frozen, pattern)):
        return Tensor._wrap(storage)
    if storage.borrowed and all(buffer.flags.writeable for buffer in pattern):
        return Tensor._wrap(storage, Shared.lent(storage))
    return _apart(storage)


def adopted(
    format: Spelling,
    shape: Sequence[int],
    buffers: Sequence[Any],
    values: Any,
    *,
    fill_value: Any = 0,
) -> Tensor:
    """As `from_buffers`, for index buffers that no user can reach, such as those just read."""
    return Tensor._wrap(intake.over_buffers(format, shape, buffers, values, fill_value))


def random(
    shape: Sequence[int],
    density: float,
    format: Spelling = "coo",
    *,
    dtype: Any = float,
    rng: Any = None,
) -> Tensor:
    """A `Tensor` with `round(density * size)` entries at uniformly random places.

    Floats lie between 0 and 1, integers between 1 and 9. `rng` is a seed or a NumPy generator.
    """
    sides, element = checked_shape(shape), element_type(dtype)
    if not isinstance(density, Real) or not 0 <= float(density) <= 1:
        raise InvalidError(f"a density lies between 0 and 1, unlike {density!r}")
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InvalidError(f"rng is a seed or a NumPy generator: {error}") from None
    numerator, denominator = float(density).as_integer_ratio()
    size = math.prod(sides)
    count = (2 * size * numerator + denominator) // (2 * denominator)
    budget.require(count * 8 * (len(sides) + 2))
    coords = random_coords(generator, sides, count)
    values: Array = (
        generator.integers(1, 10, count) if element.kind in "biu" else 1 - generator.random(count)
    )
    if element.kind == "c":
        values = values + 1j * generator.random(count)
    return from_coords(coords, values, sides, format, dtype=element)
