"""The kinds of level. Each maps a span of its parent's positions to a span of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rarefy.base.dtypes import Array
from rarefy.base.errors import InvalidError
from rarefy.loops.values import Value, index, load, select


class Span(NamedTuple):
    start: Value
    stop: Value


ROOT = Span(index(0), index(1))  # the one parent of a first level


class Buffers(NamedTuple):
    positions: Array | None = None
    coordinates: Array | None = None


class Kind:
    """The defaults describe a level that gives every parent the same number of children."""

    name: str
    full = False  # holds every coordinate, so that a position is computed and not searched for
    has_positions = False
    has_coordinates = True
    continues = False  # one child each, which tells apart its parent's equal coordinates
    fanout: int | None = None  # children of each parent; for a full level, its size

    def children(self, offsets: Value | None, parent: Span, size: Value, present: Value) -> Span:
        """Generated code for the span below `parent`, which is empty unless `present`."""
        each = size if self.fanout is None else self.fanout
        start = parent.start * each
        return Span(start, select(present, parent.stop * each, start))

    def segments(self, positions: Array | None, parents: int, size: int) -> tuple[Array, Array]:
        """Where each parent's children start and stop."""
        edges = np.arange(parents + 1) * (size if self.fanout is None else self.fanout)
        return edges[:-1], edges[1:]

    def positions_length(self, parents: int) -> int:
        return 0

    @property
    def assembled(self) -> Kind:
        """The kind that kernels build in its place. `adopt` turns that into this."""
        return self

    def adopt(self, built: Buffers, size: int, values: Array, fill: Array) -> tuple[Buffers, Array]:
        return built, values

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


class Dense(Kind):
    name = "dense"
    full = True
    has_coordinates = False


class Batch(Dense):
    name = "batch"


class Compressed(Kind):
    name = "compressed"
    has_positions = True

    def children(self, offsets: Value | None, parent: Span, size: Value, present: Value) -> Span:
        assert offsets is not None
        return Span(*(index(load(offsets, edge, present)) for edge in parent))

    def segments(self, positions: Array | None, parents: int, size: int) -> tuple[Array, Array]:
        assert positions is not None
        return positions[:-1], positions[1:]

    def positions_length(self, parents: int) -> int:
        return parents + 1


class Largest(Compressed):
    """As it is built, each segment keeps only its largest entries. No format has this level.

    Their number is given at each call, by the symbol `count`.
    """

    name = "largest"

    def __init__(self, count: str) -> None:
        self.count = count

    def __repr__(self) -> str:
        return f"largest[{self.count}]"


class LooseCompressed(Kind):
    """A pair of positions for each parent. Gaps between segments are closed on the way in."""

    name = "loose_compressed"
    has_positions = True

    def children(self, offsets: Value | None, parent: Span, size: Value, present: Value) -> Span:
        assert offsets is not None
        some = present & (parent.start < parent.stop)
        edges = parent.start * 2, parent.stop * 2 - 1
        return Span(*(index(load(offsets, edge, some)) for edge in edges))

    def segments(self, positions: Array | None, parents: int, size: int) -> tuple[Array, Array]:
        assert positions is not None
        return positions[0::2], positions[1::2]

    def positions_length(self, parents: int) -> int:
        return 2 * parents

    @property
    def assembled(self) -> Kind:
        return COMPRESSED

    def adopt(self, built: Buffers, size: int, values: Array, fill: Array) -> tuple[Buffers, Array]:
        assert built.positions is not None
        return Buffers(np.repeat(built.positions, 2)[1:-1], built.coordinates), values


class Singleton(Kind):
    name = "singleton"
    continues = True
    fanout = 1


class Structured(Kind):
    """Exactly `n` entries below each parent. A group with fewer is padded with the fill value."""

    name = "structured"
    fanout: int

    def __init__(self, n: int, m: int) -> None:
        self.fanout, self.group = n, m

    def __repr__(self) -> str:
        return f"structured[{self.fanout}, {self.group}]"

    @property
    def assembled(self) -> Kind:
        return COMPRESSED

    def adopt(self, built: Buffers, size: int, values: Array, fill: Array) -> tuple[Buffers, Array]:
        assert built.positions is not None and built.coordinates is not None
        lengths, n = np.diff(built.positions), self.fanout
        group = np.repeat(np.arange(len(lengths)), lengths)
        # A stored fill value takes no place in a group that has none to spare.
        kept = (lengths[group] <= n) | ~((values == fill) | ((values != values) & (fill != fill)))
        group, coordinates, values = group[kept], built.coordinates[kept], values[kept]
        lengths = np.bincount(group, minlength=len(lengths))
        if lengths.max(initial=0) > n or (len(lengths) and size < n):
            raise InvalidError(
                f"a {self} level holds exactly {n} of each group's {size} entries, "
                f"but group {lengths.argmax()} has {lengths.max()}"
            )
        # The first n coordinates always include enough that are free to serve as padding.
        free = np.ones((len(lengths), n), bool)
        free[group[coordinates < n], coordinates[coordinates < n]] = False
        padded, padding = np.nonzero(free & (free.cumsum(1) <= (n - lengths)[:, None]))
        coordinates = np.concatenate([coordinates, padding.astype(coordinates.dtype)])
        order = np.lexsort([coordinates, np.concatenate([group, padded])])
        values = np.concatenate([values, np.full(len(padding), fill, values.dtype)])
        return Buffers(None, coordinates[order]), values[order]


class Lone(Structured):
    """A singleton level whose parent cannot repeat a coordinate: one entry for each."""

    name = "singleton"

    def __init__(self) -> None:
        self.fanout = 1

    def __repr__(self) -> str:
        return self.name


class Indexed(Kind):
    """One entry for each parent, whose coordinate is its value. No format has this level.

    It is how a kernel sees an index array: below the array's own levels, and with no new buffer.
    """

    name = "indexed"
    has_coordinates = False
    fanout = 1

    @property
    def assembled(self) -> Kind:
        return COMPRESSED


DENSE, COMPRESSED, SINGLETON, INDEXED = Dense(), Compressed(), Singleton(), Indexed()
KINDS = {kind.name: kind for kind in (DENSE, Batch(), COMPRESSED, LooseCompressed(), SINGLETON)}
