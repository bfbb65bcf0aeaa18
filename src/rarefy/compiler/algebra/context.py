"""What the typing of one statement sees of the program around it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol, TypeAlias

from rarefy.compiler.algebra.expr import Access, Assignment, Expr, Index, Scalar, Size
from rarefy.compiler.algebra.problem import Guess, RangeCheck
from rarefy.compiler.algebra.promotion import Promoter, Typed
from rarefy.compiler.algebra.syntax import Statement
from rarefy.compiler.target import Target
from rarefy.formats.levels import Level


class Stored(NamedTuple):
    """An operand, or a temporary that is computed before it is read."""

    tensor: str
    levels: tuple[Level, ...]
    shape: tuple[int, ...]
    gap: Expr
    weak: bool = False
    raw: bool = False


class Inlined(NamedTuple):
    """A temporary that is read as its expression, so that the planner can fuse it."""

    indices: tuple[Index, ...]
    shape: tuple[int, ...]
    typed: Typed


Source: TypeAlias = Stored | Inlined


class Context(Protocol):
    sources: dict[str, Source]
    sizes: Mapping[str, int]
    offsets: Mapping[str, int]
    assignments: list[Assignment]
    checks: dict[str, RangeCheck]
    numbers: dict[str, int]
    labels: dict[str, str]
    promoter: Promoter
    target: Target
    refuted: frozenset[Guess]

    def scratch(self) -> Context: ...
    def sizes_of(self, statement: Statement, extents: Mapping[str, int]) -> dict[str, Size]: ...
    def fresh(self, prefix: str) -> str: ...
    def number(self, value: int) -> str: ...
    def index(self, label: str, size: Size) -> Index: ...
    def scalar(self, body: Expr, guard: Guess | None = None) -> Scalar: ...
    def temporary(self, body: Expr, layout: str) -> Access: ...
    def exceeds(self, indices: Iterable[Index], count: int, of: Iterable[Index] = ()) -> bool: ...
    def holds(self, condition: Expr) -> bool: ...
