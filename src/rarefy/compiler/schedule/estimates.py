"""What the planner knows of the data: rounded sizes and entry counts.

They are rounded so that like operands share a plan, and a plan depends on nothing else.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Index, Size
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.target import Target
from rarefy.formats.kinds import INDEXED


def rounded(count: int) -> int:
    """Up to the next of 0, 1, 2, 3, 4, 6, 8, 12, 16, 24, ..."""
    step = 1 << max(count.bit_length() - 2, 0)
    return -(-count // step) * step


class Segments(NamedTuple):
    """What a sample shows of a level's segments."""

    typical: int = 0  # the length around a typical entry, as a power of two; 0 if unknown
    regular: bool = False  # most are as long as the one before
    crossing: int = 0  # the entries with a typical entry's coordinate, if they are enough to show
    heaviest: int = 0  # the most entries with one coordinate, if they are enough to show


@dataclass(frozen=True)
class Estimates:
    target: Target
    bounds: dict[str, int]  # for each symbol, a number that is no smaller
    multiples: frozenset[tuple[str, int]]  # the symbols that each block size divides
    counts: dict[str, tuple[float, ...]] = field(default_factory=dict)  # positions in each level

    segments: dict[str, tuple[Segments, ...]] = field(default_factory=dict)  # of each level

    # For a tensor that has the levels and the entries of an earlier one, the first of those.
    patterns: dict[str, str] = field(default_factory=dict)

    # For the result of an update, the operand whose values it may write over.
    replaces: dict[str, str] = field(default_factory=dict)

    # The tensors that go to the caller, and that no step reads.
    returned: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for tensor, counts in self.counts.items():
            self._count(tensor, counts)

    def size(self, size: Size) -> float:
        return float(max(size.value(self.bounds), 1))

    def extent(self, index: Index) -> float:
        return self.size(index.extent)

    def volume(self, sizes: Iterable[Size]) -> float:
        return min(math.prod(map(self.size, sizes)), 1e100)

    def divides(self, block: int, size: Size) -> bool:
        return (size.symbol, block) in self.multiples if size.symbol else size.fixed % block == 0

    def entries(self, access: Access) -> float:
        return max(self.counts[access.tensor][-1], 1.0) if access.axes else 1.0

    def blocks(self, access: Access) -> float:
        """The number of positions in the last sparse level."""
        *_, last = self.counts[access.tensor][: access.sparse_depth]  # an indexed level adds none
        return max(last, 1.0)

    def heaviest(self, access: Access, depth: int) -> float:
        """The most of those that are likely to share one coordinate of this level."""
        mean = self.blocks(access) / self.size(access.axes[depth].size)
        return max(mean, self.sampled(access, depth).heaviest)

    def fanout(self, access: Access, depth: int) -> float:
        """The mean number of distinct coordinates below one parent."""
        if access.axes[depth].level.kind == INDEXED:
            return 1
        counts = list(self.counts[access.tensor])
        for n, axis in enumerate(access.axes[: depth + 1]):
            if access.repeats(n):  # a run counts once, and runs are taken to be long
                distinct = (counts[n - 1] if n else 1) * self.size(axis.size)
                counts[n] = min(counts[n], distinct)
        return max(counts[depth], 1) / max(counts[depth - 1] if depth else 1, 1)

    def reached_length(self, access: Access, depth: int) -> float:
        """The length of a segment that is reached through another operand's entry.

        Entries lead to hubs more often than the mean suggests, and in a star graph, half do.
        """
        mean, typical = max(self.fanout(access, depth), 1), self.sampled(access, depth).typical
        return max(mean, typical) if typical else mean * self.target.skew

    def sampled(self, access: Access, depth: int) -> Segments:
        levels = self.segments.get(self.patterns.get(access.tensor, access.tensor))
        return levels[depth] if levels and depth < len(levels) else Segments()

    def width(self, subscript: Affine[Index], over: Iterable[Index]) -> float:
        """How many coordinates the subscript spans as these indices run."""
        return 1 + sum(abs(subscript.coefficient(i)) * (self.extent(i) - 1) for i in over)

    def copied(self, copy: Access, matrix: Access, transposed: bool) -> None:
        """Guess a copy's segments. Columns are as uneven as rows, unless the sample shows more."""
        rows, seen = self.sampled(matrix, 0), self.sampled(matrix, 1)
        first = Segments(heaviest=(seen if transposed else rows).heaviest)
        if seen.typical and transposed:
            skew = max(seen.typical / self.fanout(matrix, 1), 1)
            seen = Segments(max(round(skew * self.fanout(copy, 1)), seen.crossing, 1))
            seen = seen._replace(heaviest=rows.heaviest)
        self.segments[copy.tensor] = first, seen

    def share(self, target: Access, pattern: Access) -> None:
        """Note that a tensor has the sparse levels of another."""
        if target.points == pattern.points:
            self.patterns[target.tensor] = self.patterns.get(pattern.tensor, pattern.tensor)

    def record(self, target: Access, entries: float) -> None:
        """Guess the counts of a tensor that is yet to be computed."""
        counts = [1.0]
        blocks = entries / self.volume(axis.size for axis in target.axes[target.sparse_depth :])
        for depth, axis in enumerate(target.axes):
            full = min(counts[-1] * self.size(axis.size), 1e100)
            sparse = max(blocks, 1) if target.repeats(depth) else min(full, max(blocks, 1))
            counts.append(full if axis.level.kind.full else sparse)
        self._count(target.tensor, tuple(counts[1:]))

    def _count(self, tensor: str, counts: tuple[float, ...]) -> None:
        self.counts[tensor] = counts
        self.bounds[buffer_name(tensor, "values")] = int(counts[-1]) if counts else 1
