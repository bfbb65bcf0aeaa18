"""A neighbour list, in the forms that the kernels of convolution and pooling read."""

from __future__ import annotations

from typing import Any

import numpy as np

from rarefy.base.caching import cached_property
from rarefy.base.dtypes import Array
from rarefy.core.construct import adopted
from rarefy.core.tensor import Tensor
from rarefy.formats.storage import index_type

# Outputs that one thread takes tap by tap, so that a tap's weights and these rows stay in cache.
BLOCK = 512
# Pairs of one tap, whose shares of its weights' gradient are added up in registers.
_TILE = 16


class Pairs:
    """Output site `outputs[e]` reads input site `inputs[e]` through tap `taps[e]` of a window."""

    def __init__(self, taps: Array, outputs: Array, inputs: Array, rows: int, columns: int) -> None:
        self.lists, self.shape = (taps, outputs, inputs), (rows, columns)

    @cached_property
    def reversed(self) -> Pairs:
        taps, outputs, inputs = self.lists
        return Pairs(taps, inputs, outputs, *self.shape[::-1])

    @cached_property
    def matrix(self) -> Tensor:
        """True where an output reads an input."""
        _, outputs, inputs = self.lists
        lengths = np.bincount(outputs, minlength=self.shape[0])
        return _matrix(lengths, inputs[np.lexsort((inputs, outputs))], self.shape[1])

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array, Array]:
        """The lists by block and then by tap, and the number of pairs for each block and tap."""
        taps, outputs, _ = self.lists
        blocks, count = -(-self.shape[0] // BLOCK), int(taps.max(initial=0)) + 1
        # NumPy sorts numbers of 16 bits by counting.
        groups = (outputs // BLOCK * count + taps).astype(np.min_scalar_type(blocks * count))
        order, width = np.argsort(groups, kind="stable"), index_type(max(*self.shape, count))
        taps, outputs, inputs = (numbers.astype(width).take(order) for numbers in self.lists)
        return (
            taps,
            outputs,
            inputs,
            np.bincount(groups, minlength=blocks * count).reshape(-1, count),
        )

    @cached_property
    def blocks(self) -> dict[str, Any]:
        """Each pair's `tap`, `source` and `row` in its block, and those that a block `holds`."""
        taps, outputs, inputs, sizes = self._sorted
        holds = _matrix(sizes.sum(1), np.arange(len(taps)), len(taps))
        return {"holds": holds, "tap": taps, "row": outputs % BLOCK, "source": inputs}

    @cached_property
    def tiles(self) -> dict[str, Array]:
        """Each tile's `tap`, and its `target` and `source` sites.

        One that is not full repeats its last pair, which is then not `live`.
        """
        taps, outputs, inputs, sizes = self._sorted
        ends, tiles = sizes.cumsum(), -(-sizes.ravel() // _TILE)
        shifts = ends - sizes.ravel() - _TILE * (tiles.cumsum() - tiles)
        places = np.arange(tiles.sum() * _TILE).reshape(-1, _TILE) + shifts.repeat(tiles)[:, None]
        chosen = np.minimum(places, ends.repeat(tiles)[:, None] - 1)
        sites = {"target": outputs.take(chosen), "source": inputs.take(chosen)}
        return {"tap": taps[chosen[:, 0]], "live": places == chosen, **sites}


class Mutual(Pairs):
    """Sites that read each other through a centred window, one tap mirroring the other."""

    @cached_property
    def reversed(self) -> Pairs:
        """The same pairs with their taps mirrored, which spares sorting them again."""
        taps, outputs, inputs = self.lists
        last = int(taps.min() + taps.max()) if len(taps) else 0
        mirror = Mutual(last - taps, outputs, inputs, *self.shape)
        vars(mirror)["blocks"] = self.blocks | {"tap": last - self.blocks["tap"]}
        return mirror


def _matrix(lengths: Array, columns: Array, side: int) -> Tensor:
    positions = np.append(0, lengths.cumsum()).astype(index_type(len(columns) + 1))
    buffers = positions, columns.astype(index_type(side))
    return adopted("csr", (len(lengths), side), buffers, np.ones(len(columns), bool))
