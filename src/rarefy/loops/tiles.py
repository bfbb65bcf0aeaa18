"""Writes a tile's loads and stores as those of plain vectors. A mask is for one row."""

from __future__ import annotations

from collections.abc import Iterator

from rarefy.loops.types import I32
from rarefy.loops.values import (
    Tile,
    Value,
    cast,
    const,
    interleaved,
    is_const,
    joined,
    lanes_of,
    least,
    load,
    ramp,
    splat,
)


def width(tile: Tile) -> int:
    return tile.type.lanes // tile.rows


def positions(tile: Tile) -> Value:
    return joined([splat(row, width(tile)) for row in _rows(tile)])


def loaded(pointer: Value, tile: Tile, mask: Value) -> Value:
    lanes = width(tile)
    if is_const(tile.across, 0) or is_const(tile.across, 1) or not is_const(tile.down, 1):
        return joined([splat(load(pointer, row, mask), lanes) for row in _rows(tile)])
    # The columns are adjacent in memory, so they are read whole and turned in registers.
    wanted = ramp(const(I32, 0), 1, tile.rows) <= cast(tile.last, I32)
    columns = [
        load(pointer, ramp(tile.base + tile.across * n, 1, tile.rows), wanted & _lane(mask, n))
        for n in range(lanes)
    ]
    return joined(_transposed(columns))


def stored(tile: Tile, value: Value) -> Iterator[tuple[Value, Value]]:
    """Each row's positions and value. The spare rows come first, so the last true one stays."""
    for n, row in reversed(list(enumerate(_rows(tile)))):
        yield row, lanes_of(value, n * width(tile), width(tile))


def _rows(tile: Tile) -> list[Value]:
    starts = (tile.base + tile.down * (least(tile.last, n) if n else 0) for n in range(tile.rows))
    return [ramp(start, tile.across, width(tile)) for start in starts]


def _lane(mask: Value, n: int) -> Value:
    return mask if mask.type.lanes == 1 else lanes_of(mask, n, 1)


def _transposed(vectors: list[Value]) -> list[Value]:
    """Shuffling a deck's halves together, once for each bit of the count, swaps its two axes."""
    half, lanes = len(vectors) // 2, vectors[0].type.lanes
    for _ in range(half.bit_length()):
        pairs = (interleaved(*pair) for pair in zip(vectors[:half], vectors[half:], strict=True))
        vectors = [lanes_of(pair, start, lanes) for pair in pairs for start in (0, lanes)]
    return vectors
