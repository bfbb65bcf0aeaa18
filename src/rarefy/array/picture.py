"""A tensor's pattern as a PNG, at a cost that follows its stored entries and not its shape."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.formats.format import is_dense
from rarefy.formats.storage import Storage, entries

LARGEST_SIDE = 4096
_PAPER, _FAINT, _INK = (245, 246, 248), (140, 170, 210), (15, 40, 90)


def pattern_png(tensor: Storage, side: int = 512) -> bytes:
    """A picture at most `side` pixels each way, darker where a pixel holds more entries.

    A vector is one row, and a higher rank is projected onto its first two dimensions. A dense
    tensor stores everything, so it shows the entries that differ from its fill value.
    """
    if not 1 <= side <= LARGEST_SIDE:
        raise InvalidError(f"a picture's side is 1 to {LARGEST_SIDE} pixels, not {side}")
    coords, values = entries(tensor)
    if is_dense(tensor.format):
        fill = tensor.fill
        coords = coords[:, values != fill if fill == fill else values == values]
    missing = max(2 - len(tensor.shape), 0)
    lengths = [max(length, 1) for length in (1,) * missing + tensor.shape[:2]]
    axes = [*np.zeros((missing, coords.shape[1]), np.int64), *coords[:2]]

    # The proportions are kept, except that a long thin matrix stays thick enough to see.
    pixels = [max(side * length // max(lengths), side // 16, 1) for length in lengths]
    cells = list(map(min, lengths, pixels))
    rows, columns = map(_cell, axes, lengths, cells)
    counts = np.bincount(rows * cells[1] + columns, minlength=cells[0] * cells[1]).reshape(cells)
    shades = _shades(counts)
    for axis in (0, 1):
        shades = shades.repeat(pixels[axis] // cells[axis], axis)
    return _png(shades)


def _cell(coordinates: Array, length: int, cells: int) -> Array:
    # In floating point, since a coordinate times `cells` may pass 2**63.
    cell: Array = np.minimum((coordinates * (cells / length)).astype(np.int64), cells - 1)
    return cell


def _shades(counts: Array) -> Array:
    """0 for an empty cell, and 1 to 255 by the logarithm of the count."""
    shades = np.zeros(counts.shape, np.uint8)
    held = counts > 0
    most = counts.max()
    shades[held] = 1 + np.rint(254 * np.log(counts[held]) / np.log(most)) if most > 1 else 255
    return shades


def _png(shades: Array) -> bytes:
    """Written here so that a notebook's picture needs no plotting library."""
    height, width = shades.shape
    palette = np.vstack([_PAPER, np.linspace(_FAINT, _INK, 255)]).astype(np.uint8)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),  # 8 bits, with a palette
        b"PLTE" + palette.tobytes(),
        b"IDAT" + zlib.compress(np.pad(shades, ((0, 0), (1, 0))).tobytes()),  # filter 0 on each row
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
