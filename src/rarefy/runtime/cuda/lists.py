"""Scans and sorts, and the levels that they build from a list of entries."""

from __future__ import annotations

from collections.abc import Sequence

from rarefy.base.dtypes import INT32, INT64, DType
from rarefy.compiler.lower.grid import routines
from rarefy.compiler.lower.grid.routines import RADIX, TILE
from rarefy.compiler.schedule.grid.tree import WARP
from rarefy.runtime.cuda.queue import DeviceArray, Queue
from rarefy.runtime.steps import TooManyEntries


def counters(queue: Queue, count: int) -> DeviceArray:
    """Room for `count` numbers and, once they are scanned, for their sum."""
    array = queue.empty(count + 1, INT64)
    queue.card.clear(array.address + 8 * count, 8, queue.stream)
    return array


def scan(queue: Queue, counts: DeviceArray) -> None:
    """Each number becomes the sum of those before it."""
    totals = queue.empty(tiles := -(-len(counts) // TILE), INT64)
    queue.run(routines.scan_tiles, tiles * WARP, counts, totals, len(counts))
    if tiles > 1:
        scan(queue, totals)
        queue.run(routines.add_earlier_tiles, len(counts), counts, totals)


def scanned_total(queue: Queue, counts: DeviceArray) -> int:
    """Scans `counters`, and waits for their sum."""
    scan(queue, counts)
    return int(queue.read(counts, len(counts) - 1)[0])


def check_positions(count: int, dtype: DType) -> None:
    if dtype == INT32 and count >= 2**31:
        raise TooManyEntries


def sorted_order(queue: Queue, keys: Sequence[tuple[DeviceArray, int]], count: int) -> DeviceArray:
    """The stable order of `count` entries by these keys, each of which lies below its side."""
    order, tiles = queue.empty(count, INT64), -(-count // TILE)
    queue.run(routines.count_up, count, order)
    for column, side in reversed(keys if count > 1 else ()):
        moving = gathered(queue, column, order)
        for shift in range(0, (side - 1).bit_length(), RADIX.bit_length() - 1):
            tallies = queue.full(RADIX * tiles, INT64.type(0))
            queue.run(routines.count_digits, count, tallies, moving, shift, tiles)
            scan(queue, tallies)
            placed = queue.empty(count, INT64), queue.empty(count, INT64)
            given = tallies, moving, order, shift, tiles, count
            queue.run(routines.place_digits, tiles * WARP, *placed, *given)
            moving, order = placed
    return order


def gathered(queue: Queue, source: DeviceArray, order: DeviceArray) -> DeviceArray:
    array = queue.empty(len(order), source.dtype)
    queue.run(routines.gather, len(order), array, source, order)
    return array


class Levels:
    """Builds a tensor's levels from the top, given the coordinates of its sorted entries."""

    def __init__(self, queue: Queue, count: int) -> None:
        self.queue, self.count = queue, count
        self.places = queue.full(count, INT64.type(0))  # of each entry, in the last level so far
        self.positions = 1  # that this level has

    def dense(self, keys: DeviceArray, size: int) -> None:
        self.queue.run(routines.step_down, self.count, self.places, keys, size)
        self.positions *= size

    def sparse(self, keys: Sequence[DeviceArray], types: Sequence[DType]) -> list[DeviceArray]:
        """A compressed level and its singletons: the positions, then each one's coordinates."""
        queue, count, ranks = self.queue, self.count, counters(self.queue, self.count)
        queue.run(routines.mark_changes, count, ranks, self.places, *keys)
        check_positions(distinct := scanned_total(queue, ranks), types[0])
        buffers = [positions := queue.empty(self.positions + 1, types[0])]
        queue.run(routines.find_starts, len(positions), positions, ranks, self.places, count)
        for column, dtype in zip(keys, types[1:], strict=True):
            buffers.append(coordinates := queue.empty(distinct, dtype))
            queue.run(routines.take_marked, count, coordinates, ranks, column)
        queue.run(routines.renumber, count, self.places, ranks)
        self.positions = distinct
        return buffers
