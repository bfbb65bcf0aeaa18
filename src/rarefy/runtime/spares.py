"""Large result buffers that their arrays have let go, kept for the next call in a loop.

A fresh page has to be mapped and cleared, which can cost more than the arithmetic that fills it.
Only a step that runs repeatedly keeps any, and the system may take them back when it needs to.
"""

from __future__ import annotations

import ctypes
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from rarefy.runtime import host
from rarefy.runtime.system import OS

FROM = 1 << 18  # bytes; malloc itself reuses smaller blocks well
_MOST = 32  # blocks
_SHARE_OF_MEMORY = 32
_HUGE_PAGE = 2 << 20

free = OS.function("free", None, ctypes.c_void_p)
realloc = OS.function("realloc", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Block(NamedTuple):
    address: int
    capacity: int


# Arrays are let go in any thread and at any time, so this is changed by single operations only.
_spares: deque[Block] = deque()


def take(size: int) -> Block:
    """At least this many bytes, and not many more."""
    for block in reversed(_spares.copy()):
        if size <= block.capacity <= size + size // 4:
            with suppress(ValueError):  # another thread was quicker
                _spares.remove(block)
                return block
    if not (address := realloc(None, size)):
        raise MemoryError
    if size >= 2 * _HUGE_PAGE:
        OS.use_huge_pages(address, size)
    return Block(address, size)


def keep(block: Block) -> None:
    # Whole huge pages only: giving up part of one would split it.
    start, stop = block.address + -block.address % _HUGE_PAGE, block.address + block.capacity
    if stop - start >= _HUGE_PAGE:
        OS.discard_pages(start, (stop - start) // _HUGE_PAGE * _HUGE_PAGE)
    _spares.append(block)
    with suppress(IndexError):
        most = host.memory() // _SHARE_OF_MEMORY
        while len(_spares) > _MOST or sum(spare.capacity for spare in _spares.copy()) > most:
            free(_spares.popleft().address)


def release() -> None:
    """Free them all, as a measurement of memory must."""
    with suppress(IndexError):
        while True:
            free(_spares.pop().address)
