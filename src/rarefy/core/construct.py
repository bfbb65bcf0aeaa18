"""The ways to make a `Tensor`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from rarefy.base.dtypes import Array, element_type
from rarefy.base.errors import InvalidError
from rarefy.core import intake, interop
from rarefy.core.sampling import random_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.checks import (
    checked_shape,
)
from rarefy.formats.format import Spelling
from rarefy.formats.storage import (
    with_default_widths,
)
from rarefy.runtime import host
from rarefy.runtime.buffers import too_large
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
    if isinstance(obj, Tensor):
        storage = obj._storage
    else:
        storage = interop.from_foreign(obj, wanted) or intake.over_elements(obj, wanted)
    storage = retype(storage, wanted)
    if fill_value is not None:
        storage = storage._replace(fill=intake.checked_fill(fill_value, storage.values.dtype))
    if format is not None:
        storage = reformat(storage, format)
    return obj._with(storage) if isinstance(obj, Tensor) else Tensor._wrap(storage)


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
    return Tensor._wrap(with_default_widths(storage))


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
    if (needed := count * 8 * (len(sides) + 2)) > host.memory():
        raise too_large(needed)
    coords = random_coords(generator, sides, count)
    values: Array = (
        generator.integers(1, 10, count) if element.kind in "biu" else 1 - generator.random(count)
    )
    if element.kind == "c":
        values = values + 1j * generator.random(count)
    return from_coords(coords, values, sides, format, dtype=element)
