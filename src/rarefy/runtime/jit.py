"""Turns a function of the loop IR into machine code in this process."""

from __future__ import annotations

import ctypes
import hashlib
import itertools
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from rarefy.compiler.backends.llvm import print_llvm
from rarefy.compiler.backends.llvm_values import ZEROS
from rarefy.loops.statements import Function
from rarefy.runtime import disk_cache
from rarefy.runtime.host import LOCK, Cpu, cpu

_zeros = ctypes.create_string_buffer(1 << 14)
_symbols = {ZEROS.name: ctypes.addressof(_zeros)}
_support: dict[str, Native] = {}
_loaded: weakref.WeakValueDictionary[str, Native] = weakref.WeakValueDictionary()
_unused: list[tuple[Any, Any]] = []  # each a tracker and its engine
_libraries = itertools.count()

# An engine keeps some memory for every library that it ever linked, so engines are retired.
LIBRARIES_PER_ENGINE = 128


class Native:
    """Machine code, which stays mapped for as long as this object lives."""

    def __init__(self, tracker: Any, engine: Any, name: str) -> None:
        self.address: int = tracker[name]
        # The collector may run in any thread, so the code is unmapped later, under the lock.
        weakref.finalize(self, _unused.append, (tracker, engine)).atexit = False


def define(name: str, address: int) -> None:
    _symbols[name] = address


def load(function: Function, called_from_c: bool = True) -> Native:
    text, needs = print_llvm(function, called_from_c)
    key = hashlib.sha256(_fingerprint() + text.encode()).hexdigest()
    with LOCK:
        if (native := _loaded.get(key)) is not None:
            return native
        while _unused:
            tracker, engine = _unused.pop()
            tracker.close()
        if (code := disk_cache.read(key)) is None:
            with _optimized([text], cpu()) as module:
                code = machine(cpu()).emit_object(module)
            disk_cache.write(key, code)
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name, address in (_symbols | {f.name: support(f, False) for f in needs}).items():
            library.import_symbol(name, address)
        number = next(_libraries)
        engine = _engine(number // LIBRARIES_PER_ENGINE)
        tracker = library.export_symbol(function.name).link(engine, f"k{number}")
        native = _loaded[key] = Native(tracker, engine, function.name)
        return native


def support(function: Function, called_from_c: bool = True) -> int:
    """The address of a support function. These are shared by all kernels, and never unmapped."""
    with LOCK:
        if function.name not in _support:
            _support[function.name] = load(function, called_from_c)
        return _support[function.name].address


def listing(functions: list[Function], assembly: bool, target: Cpu | None = None) -> str:
    """The optimised LLVM IR, or the assembly."""
    target = target or cpu()
    with LOCK, _optimized([print_llvm(function).text for function in functions], target) as module:
        return str(machine(target).emit_assembly(module) if assembly else module)


@contextmanager
def _optimized(texts: list[str], target: Cpu) -> Iterator[Any]:
    # A context of its own, because LLVM never frees the types and constants in one.
    with llvm.create_context() as context, llvm.parse_assembly(texts[0], context) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, context))
        module.triple, module.data_layout = target.triple, str(machine(target).target_data)
        module.verify()
        # The vectors and the unrolling are ours, so LLVM's would only add to the compile time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        tuning.loop_interleaving = tuning.loop_unrolling = False
        with tuning, llvm.create_pass_builder(machine(target), tuning) as builder:
            passes = builder.getModulePassManager()
            passes.run(module, builder)
            # llvmlite's `close` misses this destructor, and leaks 60 kB for every module.
            NewPassManager._dispose(passes)
            passes.detach()
        yield module


@cache
def machine(target: Cpu) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.name, features=target.features, opt=2, reloc="pic", codemodel="small"
    )


@lru_cache(maxsize=1)
def _engine(generation: int) -> Any:
    return llvm.create_lljit_compiler()


@cache
def _fingerprint() -> bytes:
    """All that shapes object code besides its IR, which the rest of our source produces."""
    return repr((cpu(), llvm.llvm_version_info)).encode() + Path(__file__).read_bytes()
