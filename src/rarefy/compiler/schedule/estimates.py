"""What the planner knows of the data: a cell's sizes, and guesses at the tensors to be made."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.elaborate import operand_tensor
from rarefy.compiler.algebra.expr import Access, Expr, Index, Size, accesses
from rarefy.compiler.algebra.problem import buffer_name
from rarefy.compiler.algebra.recurrences import State
from rarefy.compiler.cells import Cell, Segments
from rarefy.compiler.schedule.steps import Options
from rarefy.compiler.schedule.tree import InOrder, Memory, Nest, Place
from rarefy.compiler.target import Target
from rarefy.compiler.templates import Template
from rarefy.formats.kinds import INDEXED


@dataclass(frozen=True)
class Estimates:
    target: Target
    bounds: dict[str, int]  # for each symbol, a number with as many bits as its own
    multiples: frozenset[tuple[str, int]]  # the symbols that each block size divides
    counts: dict[str, tuple[float, ...]] = field(default_factory=dict)  # positions in each level

    segments: dict[str, tuple[Segments, ...]] = field(default_factory=dict)  # of each level

    # For a tensor that has the levels and the entries of an earlier one, the first of those.
    patterns: dict[str, str] = field(default_factory=dict)

    # For the result of an update, the operand whose values it may write over.
    replaces: dict[str, str] = field(default_factory=dict)

    # The tensors that go to the caller, and that no step reads.
    returned: frozenset[str] = frozenset()

    # Those that are the same at every call, and are therefore made only once.
    fixed: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for tensor, counts in self.counts.items():
            self._count(tensor, counts)

    def size(self, size: Size) -> float:
        return float(max(size.value(self.bounds), 1))

    def largest(self, size: Size) -> int:
        """The most that it can be in this cell. This decides how many bits its coordinates get."""
        if size.symbol is None:
            return max(size.fixed, 1)
        return size.value({size.symbol: 1 << max(self.bounds[size.symbol] - 1, 0).bit_length()})

    def extent(self, index: Index) -> float:
        return self.size(index.extent)

    def volume(self, sizes: Iterable[Size]) -> float:
        return min(math.prod(map(self.size, sizes)), 1e100)

    def divides(self, block: int, size: Size) -> bool:
        return (size.symbol, block) in self.multiples if size.symbol else size.fixed % block == 0

    def entries(self, access: Access) -> float:
        # A diagonal has an axis and no levels.
        return max((1.0, *self.counts[access.tensor][-1:])) if access.axes else 1.0

    def blocks(self, access: Access) -> float:
        """The number of positions in the last sparse level."""
        # An indexed level adds none, and a single number that is an index has no other.
        *_, last = 1.0, *self.counts[access.tensor][: access.sparse_depth]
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
        if (seen.typical or seen.crossing) and transposed:
            skew = max(seen.typical / self.fanout(matrix, 1), 1)
            seen = Segments(max(round(skew * self.fanout(copy, 1)), seen.crossing, 1))
            seen = seen._replace(heaviest=rows.heaviest)
        self.segments[copy.tensor] = first, seen

    def made(self, nest: Nest, entries: float) -> None:
        """Note a step's result, and whether it has the sparse levels of another tensor."""
        if isinstance(nest.sink, InOrder):
            self.inherit(nest.sink.states)
            return
        pattern = nest.sink.pattern if isinstance(nest.sink, Place) else None
        self.record(nest.result, entries)
        if isinstance(nest.sink, Place) and nest.sink.memory is Memory.PRIVATE:
            self._count(nest.target.tensor, (1.0, *self.counts[nest.target.tensor]))
        if pattern is not None and nest.result.points == pattern.points:
            self.patterns[nest.target.tensor] = self.patterns.get(pattern.tensor, pattern.tensor)

    def share(self, body: Expr) -> float:
        """The part of a step's cost that falls to one call."""
        read = accesses(body)
        return self.target.amortised if read and all(a.tensor in self.fixed for a in read) else 1

    def inherit(self, states: Iterable[State]) -> None:
        """Note tensors that loops write. Each has the entries of its source, or else is dense."""
        for state in states:
            tensor, source = state.tensor.tensor, state.source
            if source is None:
                self.record(state.tensor, 0)
            else:
                self._count(tensor, self.counts[source.tensor])
                self.patterns[tensor] = self.patterns.get(source.tensor, source.tensor)

    def record(self, target: Access, entries: float) -> None:
        self._count(target.tensor, self.levels(target, entries))

    def levels(self, target: Access, entries: float) -> tuple[float, ...]:
        """Guess the counts of a tensor that is yet to be computed."""
        counts = [1.0]
        blocks = entries / self.volume(axis.size for axis in target.axes[target.sparse_depth :])
        for depth, axis in enumerate(target.axes):
            full = min(counts[-1] * self.size(axis.size), 1e100)
            sparse = max(blocks, 1) if target.repeats(depth) else min(full, max(blocks, 1))
            counts.append(full if axis.level.kind.full else sparse)
        return tuple(counts[1:])

    def _count(self, tensor: str, counts: tuple[float, ...]) -> None:
        self.counts[tensor] = counts
        self.bounds[buffer_name(tensor, "values")] = int(counts[-1]) if counts else 1


def estimates_of(
    template: Template,
    cell: Cell,
    options: Options,
    segments: Mapping[str, tuple[Segments, ...]] | None = None,
) -> Estimates:
    """`segments` are those that an earlier look guessed for copies of operands."""
    problem, tensors = template.problem, list(map(operand_tensor, range(len(cell.counts))))
    result, operands = problem.outputs[-1], {problem.labels[tensor]: tensor for tensor in tensors}
    # With other updates, one of their targets could be refused after this one had been written.
    updated = result.updates and result.name in operands and len(problem.outputs) == 1
    read = {access.tensor for _, body in problem.assignments for access in accesses(body)}
    return Estimates(
        options.target,
        dict(zip(template.sized, cell.sizes, strict=True)),
        frozenset(cell.multiples),
        {tensor: tuple(map(float, own)) for tensor, own in zip(tensors, cell.counts, strict=True)},
        {**(segments or {}), **dict(zip(tensors, cell.segments, strict=False))},
        dict(cell.twins),
        {result.tensor: operands[result.name]} if updated else {},
        frozenset(output.tensor for output in problem.outputs) - read,
        set(options.bound),
    )
