"""Maps object code into this process, and unmaps it once nothing uses it."""

from __future__ import annotations

import ctypes
import itertools
import weakref
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm

from rarefy.compiler.backends.llvm_values import ZEROS
from rarefy.runtime import host
from rarefy.runtime.system import OS

# An engine keeps some memory for every library that it ever linked, so engines are retired.
LIBRARIES_PER_ENGINE = 128

_zeros = ctypes.create_string_buffer(1 << 14)
_symbols = {ZEROS.name: ctypes.addressof(_zeros), **OS.symbols()}
_unused: list[tuple[Any, Any]] = []  # each a tracker and its engine
_libraries = itertools.count()


class Native:
    """Machine code, which stays mapped for as long as this object lives."""

    def __init__(self, tracker: Any, engine: Any, name: str) -> None:
        self.address: int = tracker[name]
        # The collector may run in any thread, so the code is unmapped later, under the lock.
        weakref.finalize(self, _unused.append, (tracker, engine)).atexit = False


def define(name: str, address: int) -> None:
    """Give all later code the address of a symbol."""
    _symbols[name] = address


def link(code: bytes, name: str, callees: Mapping[str, int]) -> Native:
    """The function `name` of an object file. `callees` are the generated ones that it calls."""
    with host.LOCK:
        while _unused:
            tracker, engine = _unused.pop()
            tracker.close()
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol, address in {**_symbols, **callees}.items():
            library.import_symbol(symbol, address)
        number = next(_libraries)
        engine = _engine(number // LIBRARIES_PER_ENGINE)
        return Native(library.export_symbol(name).link(engine, f"k{number}"), engine, name)


@lru_cache(maxsize=1)
def _engine(generation: int) -> Any:
    host.cpu()  # which starts LLVM
    return llvm.create_lljit_compiler(use_jit_link=OS.linking.jit_link)
