"""A step of a plan: a tree of loops, with nothing left to choose.

Each loop says how it finds its coordinates and how it runs. A fold's loops branch off at the
first loop that binds all of the fold's other indices. For `y[i] = A[i,j] * x[j]`:

    i  count, in parallel
      i  count
        sum
          j  walk A[i,j], in 4 lanes
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import TypeAlias

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.expr import Access, Expr, Fold, Index
from rarefy.compiler.algebra.operators import Operator
from rarefy.compiler.algebra.recurrences import Bounds, State
from rarefy.compiler.rewrite.blocks import Limit


@dataclass(frozen=True, slots=True)
class Find:
    """Where a loop's coordinates come from. `levels` are the accesses whose next level it uses."""

    levels: tuple[Access, ...] = ()


@dataclass(frozen=True, slots=True)
class Count(Find):
    """Every value in the range."""


@dataclass(frozen=True, slots=True)
class Walk(Find):
    """The coordinates of one sparse level."""

    ahead: int = 0  # entries that are fetched before they are needed


@dataclass(frozen=True, slots=True)
class Union(Find):
    """Those of either of two levels."""


@dataclass(frozen=True, slots=True)
class Merge(Find):
    """Any formula of any levels: an "and" seeks to its largest offer, an "or" to its smallest."""

    padded: tuple[Access, ...] = ()  # dense levels, which offer the range that they cover


@dataclass(frozen=True, slots=True)
class Paced(Find):
    """A pass over whole segments. Where one is `lopsided` times another, it merges them instead."""

    lopsided: int = 0


@dataclass(frozen=True, slots=True)
class Intersect(Paced):
    """Those that two levels share."""


@dataclass(frozen=True, slots=True)
class Lockstep(Paced):
    """Any formula, through every coordinate of every level."""


@dataclass(frozen=True, slots=True)
class Table(Paced):
    """The first level is walked. The second meets many such, so it is spread out by coordinate."""


@dataclass(frozen=True, slots=True)
class Serial:
    """One trip after another."""


@dataclass(frozen=True, slots=True)
class Parallel:
    """Over chunks of the index's range, which threads take. A loop inside runs over one chunk."""

    # If set, the chunks are of this tensor's entries instead: an unsorted list, or long rows.
    entries: Access | None = None


@dataclass(frozen=True, slots=True)
class Vector:
    lanes: int
    unrolled: bool = False


@dataclass(frozen=True, slots=True)
class Unrolled:
    """The first trips are written out."""

    trips: int


@dataclass(frozen=True, slots=True)
class Tiled:
    """Several trips at once, as the rows of a vector loop that is around it or just inside it."""

    rows: int


Run: TypeAlias = Serial | Parallel | Vector | Unrolled | Tiled


@dataclass(frozen=True, slots=True)
class Fetch:
    """Asks early for the row of a dense tensor that a later element of an index array picks."""

    rows: Access
    picks: Access
    ahead: int


@dataclass(frozen=True, slots=True)
class Loop:
    index: Index
    find: Find = Count()
    run: Run = Serial()
    limits: tuple[Limit, ...] = ()  # that shorten its range
    ranges: tuple[Access, ...] = ()  # dense levels outside which it finds nothing
    checks: tuple[Limit, ...] = ()  # that are tested on each trip, and against 0 as well
    polls: bool = False  # it asks on each trip whether to stop
    flushes: int = 0  # trips after which a compensated result takes in what they have added
    branches: tuple[Branch, ...] = ()  # the folds that its body computes first
    fetches: tuple[Fetch, ...] = ()
    packs: tuple[Access, ...] = ()  # dense operands whose columns each trip first copies together

    @property
    def lanes(self) -> int:
        return self.run.lanes if isinstance(self.run, Vector) else 1

    @property
    def rows(self) -> int:
        return self.run.rows if isinstance(self.run, Tiled) else 1


@dataclass(frozen=True, slots=True)
class Branch:
    """The loops of a fold, whose running total stays in registers."""

    fold: Fold
    loops: tuple[Loop, ...]
    accumulators: int = 1  # that take turns
    block: int = 0  # trips after which the total moves to a compensated one, if any


class Memory(Enum):
    NEW = "cleared before the loops, if they leave any of it unwritten"
    BY_CHUNK = "each chunk clears its own part, just before it writes there"
    CARRIED = "a chunk that ends within a row keeps its part of that aside, to be added last"
    PRIVATE = "each chunk reduces into a copy of its own"


@dataclass(frozen=True, slots=True)
class Reused:
    """The values of another tensor, which stay as they are where the loops find nothing."""

    tensor: str


@dataclass(frozen=True, slots=True)
class Place:
    """Write at known places: in dense values, or below the sparse levels of `pattern`."""

    pattern: Access | None = None
    memory: Memory | Reused = Memory.NEW
    whole: Access | None = None  # the result, if the target is only the list of its values


class Workspace(Enum):
    NONE = "appended in order"
    DENSE = "gathered in a dense workspace"
    GROUPED = "gathered in a dense workspace, whose flags are scanned by groups"
    FLAGGED = "gathered in a dense workspace, whose flags are all scanned"
    UNFLAGGED = "gathered in a dense workspace, whose values are all scanned"
    HASHED = "gathered in a hashed workspace and sorted"
    SORTED = "collected and sorted"

    @property
    def grows(self) -> bool:
        """True if its size follows the entries, and not the sides."""
        return self in (Workspace.HASHED, Workspace.SORTED)


@dataclass(frozen=True, slots=True)
class Assemble:
    """Append the first `prefix` levels in loop order, and pass the rest through a workspace."""

    prefix: int
    workspace: Workspace
    packed: bool = True  # the workspace's coordinates fit one word


@dataclass(frozen=True, slots=True)
class Bucket:
    """Count the entries for each coordinate of the first level, then place them."""

    # If set, that is done for this many ranges of coordinates, and then within each range.
    ranges: int = 0


@dataclass(frozen=True, slots=True)
class Pipeline:
    """Threads run chunks of a loop in order, each a little behind the one before."""

    index: Index
    pattern: Access  # a trip reads the rows that this has entries for
    table: Access  # the chunks and what they wait for, as an earlier step has found them
    gap: int  # the fewest trips in a chunk, and between two that conflict across a cut
    stride: int  # trips between two reports of a chunk's progress


@dataclass(frozen=True, slots=True)
class Ordered:
    """A loop whose trips must run one after another. It skips those where `wanted` is absent."""

    loop: Loop
    bounds: Bounds
    wanted: Expr
    body: tuple[Ordered | Nest, ...]
    pipeline: Pipeline | None = None


@dataclass(frozen=True, slots=True)
class InOrder:
    """The states are written by trees of their own, which lie inside loops that run in order."""

    states: tuple[State, ...]
    body: tuple[Ordered | Nest, ...]
    in_place: bool = False  # the first state is its source, and no copy
    inspects: Pipeline | None = None  # in place of a body: the one state is this one's table

    @property
    def pipelines(self) -> list[Pipeline]:
        return [p.pipeline for p in self.body if isinstance(p, Ordered) and p.pipeline]


Sink: TypeAlias = Place | Assemble | Bucket | InOrder


@dataclass(frozen=True, slots=True)
class Epilogue:
    """The nest computes `fold`. Each finished entry is replaced by `body`, which holds that."""

    indices: tuple[Index | None, ...]  # by which `body` knows each level's coordinate
    fold: Fold
    body: Expr


@dataclass(frozen=True, slots=True)
class Nest:
    """The root of a tree. Its innermost loop gives `body` to the sink."""

    target: Access
    body: Expr
    sink: Sink
    combine: Operator | None  # set if the loops reach an element more than once
    vector_bytes: int  # of a register, or 0 for scalar code
    reassociate: bool
    branches: tuple[Branch, ...] = ()  # the folds that need no loop around them
    loops: tuple[Loop, ...] = ()  # each inside the one before
    compensated: bool = False  # each element keeps what its sum lost to rounding
    index_types: tuple[tuple[str, DType], ...] = ()
    outer: tuple[Index, ...] = ()  # of the loops in order that hold this tree
    epilogue: Epilogue | None = None

    @property
    def split(self) -> Index | None:
        """The index whose range is cut into chunks."""
        return next((loop.index for loop in self.loops[:1] if isinstance(loop.run, Parallel)), None)

    @property
    def cut(self) -> Access | None:
        """The tensor whose entries are cut into chunks, if the split is of that kind."""
        return next(
            (run.entries for loop in self.loops[:1] if isinstance(run := loop.run, Parallel)), None
        )

    @property
    def inner(self) -> tuple[Loop, ...]:
        """The loops that run within a chunk."""
        return self.loops[1:] if self.split else self.loops

    @property
    def order(self) -> tuple[Index, ...]:
        return tuple(loop.index for loop in self.inner)

    @property
    def first_branches(self) -> tuple[Branch, ...]:
        """Those that a chunk computes before its loops."""
        return self.loops[0].branches if self.split else self.branches

    @property
    def first(self) -> Loop | None:
        """The loop that chunks cut, or else the outermost. For one number, that is a fold's."""
        own = (branch.loops for branch in self.first_branches if branch.fold == self.body)
        loops = self.inner or next(own, ())
        return next((loop for loop in loops if self.split in (None, loop.index)), None)

    @property
    def in_panels(self) -> bool:
        """True if a chunk passes over its part of the range once for each trip of another loop."""
        return bool(self.split and self.inner) and self.first is not self.inner[0]

    @property
    def result(self) -> Access:
        """The tensor that this makes, with all its levels."""
        return (self.sink.whole if isinstance(self.sink, Place) else None) or self.target

    @property
    def over(self) -> str | None:
        """The tensor whose values this writes over, if any."""
        if isinstance(self.sink, InOrder) and (source := self.sink.states[0].source):
            return source.tensor if self.sink.in_place else None
        memory = self.sink.memory if isinstance(self.sink, Place) else None
        return memory.tensor if isinstance(memory, Reused) else None

    @property
    def patterns(self) -> list[tuple[Access, Access | None]]:
        """Each tensor that this makes, with the one whose sparse levels it shares, if any."""
        if isinstance(self.sink, InOrder):
            return [(state.tensor, state.source) for state in self.sink.states]
        return [(self.result, self.sink.pattern if isinstance(self.sink, Place) else None)]

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(dict.fromkeys(limit for loop in self.all_loops() for limit in loop.limits))

    @property
    def overruns(self) -> bool:
        """True if vectors of results may run past a segment's end, within their chunk."""
        levels = self.target.loops[: self.target.sparse_depth]
        vectors = (loop.index for loop in self.inner if loop.lanes > 1)
        return isinstance(self.sink, Place) and any(i in own for i in vectors for own in levels)

    def all_branches(self) -> list[Branch]:
        return list(_below(self.branches, self.loops))

    def all_loops(self) -> list[Loop]:
        """Without the loop over chunks."""
        return [*self.inner, *(loop for branch in self.all_branches() for loop in branch.loops)]


def statements(parts: tuple[Ordered | Nest, ...]) -> Iterator[Nest]:
    for part in parts:
        yield from statements(part.body) if isinstance(part, Ordered) else (part,)


def map_statements(
    parts: tuple[Ordered | Nest, ...], change: Callable[[Nest], Nest]
) -> tuple[Ordered | Nest, ...]:
    return tuple(
        replace(part, body=map_statements(part.body, change))
        if isinstance(part, Ordered)
        else change(part)
        for part in parts
    )


def _below(branches: tuple[Branch, ...], loops: tuple[Loop, ...]) -> Iterator[Branch]:
    for branch in (*branches, *(branch for loop in loops for branch in loop.branches)):
        yield branch
        yield from _below((), branch.loops)
