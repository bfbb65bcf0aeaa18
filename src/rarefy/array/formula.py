"""What one array operation is to the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rarefy.array.axes import Shape
from rarefy.base.caching import cached_property
from rarefy.compiler.algebra import syntax
from rarefy.core.kernels import Kernel, build
from rarefy.formats.format import Format


@dataclass(frozen=True, eq=False)
class Formula:
    """One statement over numbered operands."""

    indices: tuple[str, ...]
    body: syntax.Node
    sizes: tuple[tuple[str, int], ...] = ()  # only those that no operand decides
    offsets: tuple[tuple[str, int], ...] = ()  # numbers that stay out of the machine code
    format: Format | None = None

    @property
    def program(self) -> syntax.Program:
        return (syntax.Statement("result", self.indices, self.body),)

    @cached_property
    def _kernel(self) -> Kernel:
        return build(self.program, format=self.format)

    def __call__(self, *operands: Any) -> Any:
        if len(operands) == 2 and not self.sizes and not self.offsets:
            # The usual case, spelled out because a small product would notice the dictionary.
            return self._kernel(operand0=operands[0], operand1=operands[1])
        named = {operand_name(n): operand for n, operand in enumerate(operands)}
        return self._kernel(dict(self.sizes) or None, **named, **dict(self.offsets))


def operand_name(position: int) -> str:
    return f"operand{position}"


def read(position: int, *subscripts: str | int | syntax.Subscript) -> syntax.Ref:
    return syntax.ref(operand_name(position), *subscripts)


def names(count: int, letter: str = "i") -> tuple[str, ...]:
    return tuple(f"{letter}{n}" for n in range(count))


def read_broadcast(
    position: int, shape: Shape, indices: Sequence[str], result: Shape
) -> syntax.Ref:
    """An operand, stretched as NumPy would stretch it to the shape `result`."""
    skipped = len(result) - len(shape)
    lined_up = zip(shape, indices[skipped:], result[skipped:], strict=True)
    return read(position, *(index if side == whole else 0 for side, index, whole in lined_up))
