"""A plan is a list of steps. Each is a tree of loops that makes one tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rarefy.compiler.target import Target

if TYPE_CHECKING:  # a process that finds its plans on disk never loads the trees
    from rarefy.compiler.schedule.tree import Nest


class Step(NamedTuple):
    nest: Nest
    reason: str = ""  # why it is a step of its own
    rules: tuple[str, ...] = ()  # those that shaped it
    cost: float = 0  # the price of this very tree, roughly in cycles
    threads: int = 1
    chunks: int = 1
    entries: float = 0  # that it is expected to make


class Options(NamedTuple):
    target: Target
    vector_width: int | None = None
    order: tuple[str, ...] | None = None
    reassociate: bool = True
    wide: bool = False  # positions of assembled tensors take 64 bits
    forced: frozenset[str] = frozenset()  # rules that are applied whatever their price
    bound: tuple[str, ...] = ()  # tensors that are the same at every call


def chunk_count(tensor: str) -> str:
    """The symbol for the number of chunks of the step that makes this tensor."""
    return f"{tensor}_chunks"
