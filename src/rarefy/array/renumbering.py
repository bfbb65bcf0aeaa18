"""Splits and merges the dimensions of a small tensor, with no kernel for those very sides.

A reshape's kernel has its sides compiled in. Until one reshape has run long enough to repay that,
the entries are listed and renumbered, and a kernel that serves all sides puts them in their format.
Either way the result has the same buffers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rarefy.array.axes import Shape
from rarefy.compiler.algebra.affine import Affine
from rarefy.core.intake import over_coords
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.formats.kinds import COMPRESSED, DENSE, SINGLETON
from rarefy.formats.storage import entries, with_default_widths

_COMPILED_FROM = 2_000_000  # entries, which take about as long to renumber as a kernel to make
_CALL = 30_000  # entries that a call's Python counts for
_REMEMBERED = 1024  # reshapes
_spent: Counter[tuple[Format, Shape, Shape]] = Counter()


def renumbers(array: Any, shape: Shape) -> bool:
    """Counts one more reshape, and is true if its own kernel is not yet due."""
    if not isinstance(array, Tensor) or array.device != "cpu" or not is_listed(array.format):
        return False
    if len(_spent) >= _REMEMBERED:
        _spent.clear()
    key = array.format, array.shape, shape
    _spent[key] += _CALL + max(array._operand.storage.counts())
    return _spent[key] < _COMPILED_FROM


def is_listed(format: Format) -> bool:
    """True if a list of the entries says all that the format stores."""
    kinds = [level.kind for level in format.levels]
    return bool(kinds) and kinds[-1] != DENSE and {DENSE, COMPRESSED, SINGLETON} >= set(kinds)


def renumbered(
    tensor: Tensor, subscripts: Sequence[Affine[str]], sides: Mapping[str, int], format: Format
) -> Tensor:
    """`result[*sides] = tensor[*subscripts]`, for subscripts that are sums of digits."""
    coords, values = entries(tensor._operand.storage)
    rows = dict.fromkeys(sides, np.zeros(len(values), np.int64))
    for rest, subscript in zip(coords, subscripts, strict=True):
        for index, step in subscript.terms:  # the largest step first
            rows[index], rest = np.divmod(rest, step) if step > 1 else (rest, rest)
    # Their places go through the kernel and not the values, whose every bit is so kept.
    places = over_coords(list(rows.values()), np.arange(len(values)), [*sides.values()], format)
    moved = places._replace(values=values.take(places.values), fill=tensor.fill_value)
    return Tensor._result(with_default_widths(moved))
