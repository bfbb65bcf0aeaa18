"""Statements and functions of the loop IR."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from rarefy.loops.types import Type
from rarefy.loops.values import Value, Var


class Declare(NamedTuple):
    variable: Var
    value: Value


class LocalArray(NamedTuple):
    variable: Var
    length: int
    zeroed: bool


class Assign(NamedTuple):
    variable: Var
    value: Value


class Store(NamedTuple):
    pointer: Value
    at: Value
    value: Value
    mask: Value


class Effect(NamedTuple):
    value: Value


class If(NamedTuple):
    condition: Value
    then: list[Statement]
    otherwise: list[Statement]
    rare: bool


class For(NamedTuple):
    variable: Var
    start: Value
    stop: Value
    step: int
    body: list[Statement]
    unrolled: bool
    copies: int = 1  # of the body between two jumps back, where it is not `unrolled` whole


class While(NamedTuple):
    condition: Value
    body: list[Statement]


class Block(NamedTuple):
    label: str
    body: list[Statement]


class Leave(NamedTuple):
    """Jump to the end of the enclosing block with this label."""

    label: str


class Return(NamedTuple):
    value: Value | None


Statement: TypeAlias = (
    Declare | LocalArray | Assign | Store | Effect | If | For | While | Block | Leave | Return
)


class Function(NamedTuple):
    name: str
    parameters: tuple[Var, ...]
    returns: Type
    body: list[Statement]
