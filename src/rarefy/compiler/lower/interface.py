"""What the caller of a lowered step must know: its functions, and the buffers that they need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rarefy.base.dtypes import DType
from rarefy.compiler.algebra.expr import Size
from rarefy.compiler.algebra.problem import is_buffer
from rarefy.loops.statements import Function


@dataclass
class Signature:
    """What the phases of one step read from their frame, in order of first use."""

    numbers: list[str] = field(default_factory=list)
    buffers: list[str] = field(default_factory=list)


class Stream(NamedTuple):
    """A buffer of the result whose length is known only afterward."""

    name: str
    dtype: DType
    block: tuple[Size, ...] = ()  # each of its elements is an array of this shape
    positions: bool = False  # its elements count those of the next stream


class Allocation(NamedTuple):
    """A buffer that the caller provides. Its length is the product of all that is listed."""

    name: str
    dtype: DType
    sizes: tuple[Size, ...]
    zeroed: bool
    per_chunk: bool = False

    def length(self, numbers: Mapping[str, int], chunks: int) -> tuple[int, str | None]:
        """A number, and the buffer whose length multiplies it, if there is one."""
        count, buffer = chunks if self.per_chunk else 1, None
        for size in self.sizes:
            if size.symbol is None or size.symbol in numbers:
                count *= size.value(numbers)
            else:
                buffer = size.symbol
        return count, buffer


class Lowered(NamedTuple):
    phases: tuple[Function, ...]
    shared: tuple[bool, ...]  # for each phase, whether threads may share it
    signature: Signature
    allocations: tuple[Allocation, ...]  # if there are streams, the first is their board
    streams: tuple[Stream, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()  # buffers of the result that are an operand's

    @property
    def makes(self) -> list[str]:
        return [
            *(a.name for a in self.allocations),
            *(s.name for s in self.streams),
            *dict(self.aliases),
        ]

    @property
    def reads(self) -> set[str]:
        """The buffers that its result depends on, if only by their lengths."""
        sizes = (size.symbol for a in self.allocations for size in a.sizes if size.symbol)
        measured = filter(is_buffer, (*self.signature.numbers, *sizes))
        read = {*self.signature.buffers, *dict(self.aliases).values(), *measured}
        return read.difference(self.makes)
