"""A program as written: names are not yet resolved, and operations are runs of items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from rarefy.mlir.literals import Elements
from rarefy.mlir.source import Place
from rarefy.mlir.types import Type


@dataclass(frozen=True, slots=True)
class Item:
    kind: Literal["word", "value", "type", "attribute", "bracket", "region"]
    content: Any
    place: Place


@dataclass(frozen=True, slots=True)
class Statement:
    results: tuple[tuple[str, int], ...]  # each name, and how many results it stands for
    name: str
    items: tuple[Item, ...]
    place: Place


@dataclass(frozen=True, slots=True)
class Signature:
    parameters: tuple[Type, ...]
    results: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Generic:
    """An operation in the generic form. Its properties are among its attributes."""

    results: tuple[tuple[str, int], ...]
    name: str
    operands: tuple[Item, ...]
    attributes: dict[str, Any]
    regions: tuple[Region, ...]
    signature: Signature
    place: Place


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str | None
    type: Type
    attributes: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Region:
    parameters: tuple[Parameter, ...]
    statements: tuple[Statement | Generic, ...]


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Type, ...]
    body: Region | None
    place: Place


@dataclass(frozen=True, slots=True)
class Variable:
    """A `memref.global`."""

    name: str
    type: Type
    contents: Elements | None
    place: Place
