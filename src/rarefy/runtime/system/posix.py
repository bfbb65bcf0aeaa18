"""What Linux, macOS and other Unix systems have in common."""

from __future__ import annotations

import ctypes
import mmap
import os
import signal
from collections.abc import Callable

from rarefy.loops.builder import Builder
from rarefy.loops.types import I32, WORDS
from rarefy.loops.values import ZERO, Value, cast, const
from rarefy.runtime.system.interface import Linking, System

_SIGINT, _NULL = const(I32, signal.SIGINT), cast(ZERO, WORDS)


class Posix(System):
    linking = Linking(jit_link=True, relocation="pic", code_model="small")
    # Advice is given by its number: `mmap` has only the names of the system that built Python.
    free_page_advice = 0  # MADV_NORMAL, which changes nothing

    def __init__(self) -> None:
        self.libc = ctypes.CDLL(None)
        self._madvise = self.function(
            "madvise", ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        )

    def memory_limit(self) -> int:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

    def use_huge_pages(self, address: int, size: int) -> None:
        if self.huge_page_advice:
            before = address % mmap.PAGESIZE
            self._madvise(address - before, before + size, self.huge_page_advice)

    def discard_pages(self, address: int, size: int) -> None:
        self._madvise(address, size, self.free_page_advice)

    def is_private(self, descriptor: int) -> bool:
        status = os.fstat(descriptor)
        return status.st_uid == os.geteuid() and not status.st_mode & 0o022

    def at_fork(self, **hooks: Callable[[], object]) -> None:
        os.register_at_fork(**hooks)

    def get_interrupt_action(self, code: Builder, action: Value) -> None:
        code.call("sigaction", _SIGINT, _NULL, action, returns=I32)

    def set_interrupt_action(self, code: Builder, action: Value) -> None:
        code.call("sigaction", _SIGINT, action, _NULL, returns=I32)
