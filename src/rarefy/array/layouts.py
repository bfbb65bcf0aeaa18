"""Views of a tensor's buffers, and formats for results that only move entries."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from rarefy.array.axes import Shape
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format, from_levels
from rarefy.formats.kinds import COMPRESSED, DENSE
from rarefy.formats.levels import Level


def relabelled(tensor: Tensor, levels: Sequence[Level], shape: Shape) -> Tensor:
    """The same buffers, whose levels now stand for other dimensions."""
    format = from_levels(tuple(levels), tensor.format.pos_width, tensor.format.crd_width)
    return tensor._view(format=format, shape=shape)


def storage_order(format: Format) -> list[int]:
    return list(dict.fromkeys(level.dim for level in format.levels))


def compressed(dims: Sequence[int], dense_first: bool) -> Format:
    """Compressed levels in this order. The first may be dense, as in CSR, if it is not alone."""
    first = DENSE if dense_first and len(dims) > 1 else COMPRESSED
    return from_levels(tuple(Level(COMPRESSED if n else first, d) for n, d in enumerate(dims)))


def pays_for(tensor: Tensor, length: int) -> bool:
    """True if a dense level this long costs about what the tensor already does, or little."""
    return is_affordable(length, max(tensor._storage.counts()))


def is_affordable(length: int, entries: int) -> bool:
    return length <= max(4 * entries, 1 << 20)


@lru_cache(maxsize=256)
def adaptable(format: Format) -> Format:
    """The nearest format that holds any pattern of any shape."""
    if any(level.block for level in format.levels):
        return compressed(storage_order(format), format.levels[0].kind.full)
    return from_levels(tuple(level._replace(kind=level.kind.assembled) for level in format.levels))


def same_number(a: Any, b: Any) -> bool:
    return bool(a == b or (a != a and b != b))
