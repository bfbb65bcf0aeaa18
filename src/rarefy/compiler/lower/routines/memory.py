"""Allocation from generated code."""

from __future__ import annotations

from rarefy.compiler.lower.routines import frame as slots
from rarefy.loops.builder import Builder, atomic_load, routine
from rarefy.loops.types import BYTES, I32, I64, WORDS
from rarefy.loops.values import ZERO, Value, cast, greatest

# The budget, which all kernels share: the bytes that may yet be taken, and what asks `madvise`
# for huge pages, or 0 on a system that has none.
LEFT, HUGE_PAGE_ADVICE, BUDGET_WORDS = range(3)

_HUGE_PAGES_FROM = 4 << 20
_COUNTED_FROM = 1 << 20  # bytes of scratch, so that a brief step needs no budget


def header(frame: Value) -> Value:
    return cast(frame[slots.HEADER], WORDS)


def fail(code: Builder, frame: Value, status: int) -> None:
    code.atomic("exchange", frame + slots.STATUS, status)


def _budget(frame: Value) -> Value:
    return cast(header(frame)[slots.BUDGET], WORDS)


def left(frame: Value) -> Value:
    return greatest(atomic_load(_budget(frame) + LEFT), 0)


def claim(code: Builder, frame: Value, size: Value) -> Value:
    """Take bytes that are about to be filled from the budget. If that fails, the status is set."""
    size, counter = code.let("claimed", size), _budget(frame) + LEFT
    granted = code.let("granted", size <= left(frame))
    enough, short = code.branches(granted)
    with enough:
        code.atomic("add", counter, ZERO - size)
    with short:
        fail(code, frame, slots.NO_MEMORY)
    return granted


@routine(I64, frame=WORDS, old=I64, size=I64)
def resize(code: Builder, frame: Value, old: Value, size: Value) -> None:
    """The new address, or 0 with the status set and `old` still allocated.

    The caller claims what it will fill, which may be far less.
    """
    address = code.call("realloc", cast(old, BYTES), greatest(size, 1), returns=BYTES)
    _finish(code, frame, cast(address, I64), size)


@routine(I64, frame=WORDS, size=I64)
def zeroed(code: Builder, frame: Value, size: Value) -> None:
    """Claims the memory too. Gives 0 with the status set if there is none."""
    with code.when(size >= _COUNTED_FROM), code.when(~claim(code, frame, size)):
        code.ret(ZERO)
    address = code.call("calloc", greatest(size, 1), 1, returns=BYTES)
    _finish(code, frame, cast(address, I64), size)


def release(code: Builder, address: Value) -> None:
    code.call("free", cast(address, BYTES))


def _finish(code: Builder, frame: Value, address: Value, size: Value) -> None:
    with code.when(address.eq(0)):
        fail(code, frame, slots.NO_MEMORY)
    # Faults on small pages can cost more than a kernel's arithmetic.
    advice = code.let("advice", cast(_budget(frame)[HUGE_PAGE_ADVICE], I32))
    with code.when(advice.ne(0) & address.ne(0) & (size >= _HUGE_PAGES_FROM)):
        page = cast(address & -4096, BYTES)
        code.call("madvise", page, size + (address & 4095), advice, returns=I32)
    code.ret(address)
