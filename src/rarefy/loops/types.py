"""The machine types of the loop IR."""

from __future__ import annotations

from typing import NamedTuple


class Type(NamedTuple):
    kind: str  # bool, int, uint, float, pointer or void
    bits: int
    lanes: int = 1
    target: Type | None = None  # what a pointer points to
    wraps: bool = False  # an element may overflow, where a position or a count never does

    @property
    def scalar(self) -> Type:
        return self.widened(1)

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def element(self) -> Type:
        assert self.target is not None
        return self.target

    def widened(self, lanes: int) -> Type:
        return self if lanes == self.lanes else self._replace(lanes=lanes)

    def pointer(self) -> Type:
        return Type("pointer", 64, 1, self)


VOID = Type("void", 0)
BOOL = Type("bool", 1)
U8, U16, U32, U64 = (Type("uint", bits) for bits in (8, 16, 32, 64))
I32, I64 = Type("int", 32), Type("int", 64)
F32, F64 = Type("float", 32), Type("float", 64)
BYTES, WORDS = U8.pointer(), I64.pointer()
