"""The record of a traced function: which operation made each value, and from what."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from rarefy.array.formula import Formula
from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.formats.format import is_dense


@dataclass(frozen=True, eq=False)
class Argument:
    """An array that each call brings."""

    name: str


@dataclass(frozen=True, eq=False)
class Constant:
    """An array that the function found elsewhere, and that is the same at every call."""


@dataclass(frozen=True, eq=False)
class Value:
    """A formula with no `example` may be fused into its readers. All else is a value of its own."""

    source: Argument | Constant | Formula | Callable[..., Any]
    args: tuple[Value, ...]
    type: TensorType
    example: Any = None  # what it was in the call that was traced
    entries: int = 0  # of the example
    serial: int = field(default_factory=itertools.count().__next__)
    # By their ids, the views of it that `+=` has changed, and that are yet to be assigned back.
    changed_views: dict[int, Any] = field(default_factory=dict)
    statements: int = field(init=False)  # the formulas that it takes, if none is shared
    entries_read: int = field(init=False)  # of the stored values behind those formulas

    def __post_init__(self) -> None:
        statements, entries = 0, self.entries
        if self.fusable:
            statements = 1 + sum(arg.statements for arg in self.args)
            entries = sum(arg.entries_read for arg in self.args)
        self.__dict__.update(statements=statements, entries_read=entries)

    @property
    def fusable(self) -> bool:
        return self.example is None

    @property
    def dense(self) -> bool:
        return is_dense(self.type.format)

    @property
    def elements(self) -> int:
        return math.prod(self.type.shape)


def ancestors(values: Iterable[Value], given: Container[Value] = ()) -> list[Value]:
    """These values and all that they need short of `given`, in the order they were made."""
    found, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += () if value in given else value.args
    return sorted(found, key=lambda value: value.serial)
