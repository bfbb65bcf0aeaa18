"""What the runtime asks of an operating system."""

from __future__ import annotations

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from rarefy.loops.builder import Builder
from rarefy.loops.values import Value

ACTION_WORDS = 32  # enough for what any system records about a signal; the handler is the first


class Linking(NamedTuple):
    """How to generate code that finds its constants and callees wherever they are mapped."""

    jit_link: bool  # LLVM's newer linker, which keeps an object's sections together
    relocation: str
    code_model: str


class System(ABC):
    libc: ctypes.CDLL
    linking: Linking
    complex_in_memory = False  # whether C passes a `double complex` by its address
    huge_page_advice = 0  # what asks `madvise` for huge pages, or 0

    def function(self, name: str, returns: Any, *parameters: Any) -> Callable[..., Any]:
        """A function of the C library. The GIL is released during a call."""
        return ctypes.CFUNCTYPE(returns, *parameters)((name, self.libc))

    def symbols(self) -> dict[str, int]:
        """Addresses for the POSIX names that generated code calls, where a search would miss."""
        return {}

    def cores(self) -> int:
        """How many threads of this process can run at once."""
        return os.cpu_count() or 1

    def cache_sizes(self) -> dict[int, int]:
        """The bytes of one data cache of each level, from 1, as far as they are known."""
        return {}

    @abstractmethod
    def memory_limit(self) -> int:
        """The bytes of memory that this process could have if nothing else used any."""

    def memory_left(self) -> int:
        """How many more bytes it can fill without being killed.

        Only Linux kills for memory that it has granted. The others refuse it, or swap.
        """
        return self.memory_limit()

    @abstractmethod
    def use_huge_pages(self, address: int, size: int) -> None: ...

    @abstractmethod
    def discard_pages(self, address: int, size: int) -> None:
        """Let the system take these whole pages back when it needs them. They stay writable."""

    @abstractmethod
    def is_private(self, descriptor: int) -> bool:
        """Whether the open file is this user's, so that its contents can be trusted."""

    @abstractmethod
    def at_fork(self, **hooks: Callable[[], object]) -> None:
        """As `os.register_at_fork`."""

    @abstractmethod
    def get_interrupt_action(self, code: Builder, action: Value) -> None:
        """Generate code that records in `action` what SIGINT does now."""

    @abstractmethod
    def set_interrupt_action(self, code: Builder, action: Value) -> None:
        """Generate code that makes SIGINT do as `action` records."""
