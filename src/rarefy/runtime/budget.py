"""How much more memory rarefy may take, so that it raises `MemoryError` before it is killed.

Linux grants memory that it does not have, and kills the process as the pages are filled. So every
allocation, from Python or from generated code, is first taken from one counter. Nothing is ever
added back: the counter is set from the system's own figures, whenever it may be off by an eighth.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rarefy.compiler.lower.routines.memory import BUDGET_WORDS, HUGE_PAGE_ADVICE, LEFT
from rarefy.runtime import host, spares
from rarefy.runtime.buffers import too_large
from rarefy.runtime.system import OS

_FILL_RATE = 4 << 30  # bytes a second at which other code may be using memory up
_LEAST_LIFE = 0.01  # seconds; a reading takes about a hundredth of that
_ALWAYS = 16 << 20  # bytes; small jobs go on when memory is short, as NumPy's do

_words = (ctypes.c_int64 * BUDGET_WORDS)()
_words[HUGE_PAGE_ADVICE] = OS.huge_page_advice
ADDRESS = ctypes.addressof(_words)  # for a kernel's header
# A daemon thread's kernel outlives the interpreter's teardown, so this must too.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_words))

_reading = _granted = 0  # what the system last had left, and how much of that the counter got
_expiry = 0.0
# Arrays that running steps have yet to fill: their bytes, and the reading before they were made.
_unfilled: dict[object, tuple[int, int]] = {}
OS.at_fork(after_in_child=_unfilled.clear)


def refresh() -> int:
    """Call this before generated code that allocates. Gives the budget, for `recovered`."""
    if _words[LEFT] < _granted - _granted // 8 or time.monotonic() > _expiry:
        _measure()
    return _granted


def recovered(before: int) -> bool:
    """After a refusal: whether so much more memory has come free that another try may succeed."""
    spares.release()
    _measure()
    return _granted > before + before // 8


def require(size: int) -> None:
    """Take bytes that the caller is about to allocate and fill, or raise a `MemoryError`."""
    if size > _granted // 8:
        _measure()
    else:
        refresh()
    if size > _words[LEFT]:
        spares.release()
        _measure()
    if size > _words[LEFT]:
        raise too_large(size)
    _words[LEFT] -= size


@contextmanager
def filling(size: int) -> Iterator[None]:
    """As `require`, and other threads count the bytes as used until the block ends."""
    require(size)
    _unfilled[key := object()] = size, _reading
    try:
        yield
    finally:
        _unfilled.pop(key, None)


def _measure() -> None:
    global _reading, _granted, _expiry
    left = _reading = OS.memory_left()
    for size, earlier in _unfilled.copy().values():
        left -= size - min(max(earlier - _reading, 0), size)  # less what the reading shows
    _words[LEFT] = _granted = min(max(left - left // 8, _ALWAYS), host.memory())
    _expiry = time.monotonic() + max(_granted / 8 / _FILL_RATE, _LEAST_LIFE)
