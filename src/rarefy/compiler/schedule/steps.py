"""A plan: a list of loop nests, with nothing left to choose."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, TypeAlias

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.expr import Access, Expr, Index, Size
from rarefy.compiler.algebra.operators import Operator


@dataclass(frozen=True, slots=True)
class Store:
    """Write into dense values. With a `pattern`, they lie below that operand's sparse levels."""

    pattern: Access | None = None
    partial: bool = False  # each chunk has a copy of its own, and a later step combines them
    by_chunk: bool = False  # each chunk clears its own part, just before it writes there
    over: str | None = None  # the tensor whose values it takes, and keeps where it has no entry
    whole: Access | None = None  # the result, if the target is only the list of its values


class Workspace(Enum):
    NONE = "appended in order"
    DENSE = "gathered in a dense workspace"
    GROUPED = "gathered in a dense workspace, whose flags are scanned by groups"
    FLAGGED = "gathered in a dense workspace, whose flags are all scanned"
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


Sink: TypeAlias = Store | Assemble | Bucket


class Limit(NamedTuple):
    """`subscript < size`. It keeps loops out of the part of a block that is past the shape."""

    subscript: Affine[Index]
    size: Size


class Nest(NamedTuple):
    """What one step computes and how. Equal nests are the same machine code."""

    target: Access
    order: tuple[Index, ...]
    combine: Operator | None  # set if the loops reach an element more than once
    body: Expr  # each fold lists its indices in loop order
    sink: Sink
    limits: tuple[Limit, ...] = ()
    lanes: tuple[tuple[Index, int], ...] = ()  # the loops that are vectors
    tables: tuple[tuple[Access, int], ...] = ()  # levels that are looked up, and not merged
    split: Index | None = None  # the loop that is cut into chunks
    vector_bytes: int = 0  # of a register, or 0 for scalar code
    reassociate: bool = True
    index_types: tuple[tuple[str, DType], ...] = ()
    fences: tuple[Limit, ...] = ()  # tested at each point, and against 0 as well
    streamed: tuple[Access, ...] = ()  # too large for the cache, so fetched ahead of a quick walk
    peeled: tuple[tuple[Index, int], ...] = ()  # walks whose first trips are written out
    polled: frozenset[Index] = frozenset()  # loops that check on each trip whether to stop

    @property
    def result(self) -> Access:
        """The tensor that this makes, with all its levels."""
        return (self.sink.whole if isinstance(self.sink, Store) else None) or self.target

    @property
    def over(self) -> str | None:
        """The tensor whose values this writes over, if any."""
        return self.sink.over if isinstance(self.sink, Store) else None

    @property
    def overruns(self) -> bool:
        """True if vectors of results may run past a segment's end, within their chunk."""
        levels = self.target.loops[: self.target.sparse_depth]
        return any(index in loops for index, _ in self.lanes for loops in levels)


# An update cannot be stopped halfway, so one that takes more cycles is computed aside.
LONGEST_UPDATE = 2e9


class Step(NamedTuple):
    nest: Nest
    cost: float  # roughly in cycles
    threads: int = 1
    chunks: int = 1
    reasons: tuple[str, ...] = ()


class Options(NamedTuple):
    threads: int
    vector_bytes: int
    vector_width: int | None = None
    order: tuple[str, ...] | None = None
    reassociate: bool = True
    wide: bool = False  # positions of assembled tensors take 64 bits
