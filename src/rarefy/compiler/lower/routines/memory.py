"""Allocation from generated code."""

from __future__ import annotations

import sys

from rarefy.compiler.lower.routines import frame as slots
from rarefy.loops.builder import Builder, routine
from rarefy.loops.types import BYTES, I32, I64, WORDS
from rarefy.loops.values import Value, cast, const, greatest

_HUGE_PAGES_FROM = 4 << 20
_MADV_HUGEPAGE = 14


def header(frame: Value) -> Value:
    return cast(frame[slots.HEADER], WORDS)


def fail(code: Builder, frame: Value, status: int) -> None:
    code.atomic("exchange", frame + slots.STATUS, status)


@routine(I64, frame=WORDS, old=I64, size=I64)
def resize(code: Builder, frame: Value, old: Value, size: Value) -> None:
    """The new address, or 0 with the status set and `old` still allocated."""
    address = code.variable("address", 0)
    with code.when(size <= header(frame)[slots.MEMORY]):
        code.set(address, code.call("realloc", cast(old, BYTES), greatest(size, 1), returns=BYTES))
    _finish(code, frame, address, size)


@routine(I64, frame=WORDS, size=I64)
def zeroed(code: Builder, frame: Value, size: Value) -> None:
    address = code.call("calloc", greatest(size, 1), 1, returns=BYTES)
    _finish(code, frame, cast(address, I64), size)


def release(code: Builder, address: Value) -> None:
    code.call("free", cast(address, BYTES))


def _finish(code: Builder, frame: Value, address: Value, size: Value) -> None:
    with code.when(address.eq(0)):
        fail(code, frame, slots.NO_MEMORY)
    if sys.platform == "linux":
        # Faults on small pages can cost more than a kernel's arithmetic.
        with code.when(address.ne(0) & (size >= _HUGE_PAGES_FROM)):
            page = cast(address & -4096, BYTES)
            code.call(
                "madvise", page, size + (address & 4095), const(I32, _MADV_HUGEPAGE), returns=I32
            )
    code.ret(address)
