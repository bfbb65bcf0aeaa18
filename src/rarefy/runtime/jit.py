"""Turns a function of the loop IR into machine code in this process."""

from __future__ import annotations

import hashlib
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from ctypes import string_at
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding import ffi
from llvmlite.binding.newpassmanagers import NewPassManager

from rarefy.loops.statements import Function
from rarefy.runtime import disk_cache, store
from rarefy.runtime.host import LOCK, Cpu, cpu, default_threads
from rarefy.runtime.linker import link
from rarefy.runtime.system import OS

_support: dict[str, Linked] = {}
_loaded: weakref.WeakValueDictionary[str, Linked] = weakref.WeakValueDictionary()
_idle: list[Any] = []  # target machines; each serves one thread at a time


class Code(NamedTuple):
    """Names a function's object code on disk."""

    key: str
    name: str
    callees: tuple[Code, ...]


class Linked:
    """Machine code, which stays mapped for as long as this object lives."""

    address: int

    def __init__(self, code: Code, image: bytes) -> None:
        for callee in code.callees:
            if callee.name not in _support:
                _support[callee.name] = find(callee)
        self._native = link(
            image, code.name, {c.name: _support[c.name].address for c in code.callees}
        )
        self.code, self.address = code, self._native.address
        _loaded[code.key] = self


class Evicted(Exception):
    """The object code is not on disk."""


def find(code: Code) -> Linked:
    with LOCK:
        if (known := _loaded.get(code.key)) is not None:
            return known
        if (image := disk_cache.read(code.key)) is None:
            raise Evicted
        return Linked(code, image)


class Batch:
    """Functions that are compiled side by side, while the caller writes the next."""

    def __init__(self) -> None:
        self.linked: dict[Code, Linked] = {}
        self._images: dict[Code, bytes | Future[bytes]] = {}  # each after those that it calls
        self._callees: dict[str, Code] = {}
        self._workers: ThreadPoolExecutor | None = None

    def add(self, function: Function, called_from_c: bool = True) -> Code:
        from rarefy.compiler.backends.llvm import print_llvm

        text, needs = print_llvm(function, called_from_c, OS.complex_in_memory)
        key = hashlib.sha256(fingerprint() + text.encode()).hexdigest()
        code = Code(key, function.name, tuple(map(self._callee, needs)))
        if (known := _loaded.get(key)) is not None:
            self.linked[code] = known
        elif code not in self._images:
            self._images[code] = disk_cache.read(key) or self._start(code, text)
        return code

    def finish(self) -> None:
        for code, image in self._images.items():
            self.linked[code] = Linked(code, image if isinstance(image, bytes) else image.result())

    def close(self) -> None:
        if self._workers is not None:
            self._workers.shutdown(cancel_futures=True)

    def _callee(self, function: Function) -> Code:
        if function.name in _support:
            return _support[function.name].code
        if function.name not in self._callees:
            self._callees[function.name] = self.add(function, False)
        return self._callees[function.name]

    def _start(self, code: Code, text: str) -> bytes | Future[bytes]:
        self._workers = self._workers or ThreadPoolExecutor(default_threads(), "rarefy-compiler")
        try:
            return self._workers.submit(_compiled, code, text, cpu())
        except RuntimeError:  # no thread can start, as when the interpreter is exiting
            return _compiled(code, text, cpu())


@contextmanager
def batch() -> Iterator[Batch]:
    """Its functions are linked when the block ends. No fork happens until its threads are gone."""
    with LOCK, closing(Batch()) as opened:
        yield opened
        opened.finish()


def load(function: Function) -> Linked:
    with batch() as opened:
        code = opened.add(function)
    return opened.linked[code]


def support(*functions: Callable[[], Function]) -> list[int]:
    """The addresses of routines that Python or the system calls. They are never unmapped."""
    names = [f"{f.__module__}.{f.__name__}" for f in functions]
    with LOCK:
        if not all(name in _support for name in names):
            key = store.key_of(fingerprint(), names)
            try:
                found = [find(code) for code in store.load(key, "the runtime") or ()]
            except Evicted:
                found = []
            if not found:
                with batch() as opened:
                    store.save(key, codes := [opened.add(function()) for function in functions])
                found = [opened.linked[code] for code in codes]
            _support.update(zip(names, found, strict=True))
        return [_support[name].address for name in names]


def _compiled(code: Code, text: str, target: Cpu) -> bytes:
    start = time.perf_counter()
    try:
        own = _idle.pop()
    except IndexError:
        own = machine.__wrapped__(target)
    with _optimized([text], target, own) as module, ffi.OutputString() as error:
        if not (buffer := _unlocked("TargetMachineEmitToMemory")(own, module, 1, error)):
            raise RuntimeError(str(error))
        image = string_at(
            ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        )
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    _idle.append(own)
    disk_cache.write(code.key, image)
    milliseconds = 1e3 * (time.perf_counter() - start)
    store.log.info("machine code of %s: compiled in %.1f ms, as it is new", code.name, milliseconds)
    return image


def _unlocked(name: str) -> Any:
    """llvmlite lets one thread into LLVM at a time. LLVM asks only that they share no context."""
    return getattr(ffi.lib, f"LLVMPY_{name}")._cfn


def listing(functions: list[Function], assembly: bool, target: Cpu | None = None) -> str:
    """The optimised LLVM IR, or the assembly."""
    from rarefy.compiler.backends.llvm import print_llvm

    target = target or cpu()
    texts = [print_llvm(function, True, OS.complex_in_memory).text for function in functions]
    with LOCK, _optimized(texts, target, machine(target)) as module:
        return str(machine(target).emit_assembly(module) if assembly else module)


@contextmanager
def _optimized(texts: list[str], target: Cpu, own: Any) -> Iterator[Any]:
    # A context of its own, because LLVM never frees the types and constants in one.
    with llvm.create_context() as context, llvm.parse_assembly(texts[0], context) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, context))
        module.triple, module.data_layout = target.triple, str(own.target_data)
        module.verify()
        # The vectors and the unrolling are ours, so LLVM's would only add to the compile time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        tuning.loop_interleaving = tuning.loop_unrolling = False
        with tuning, llvm.create_pass_builder(own, tuning) as builder:
            passes = builder.getModulePassManager()
            _unlocked("RunNewModulePassManager")(passes, module, builder)
            # llvmlite's `close` misses this destructor, and leaks 60 kB for every module.
            NewPassManager._dispose(passes)
            passes.detach()
        yield module


@cache
def machine(target: Cpu) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.name,
        features=target.features,
        opt=2,
        reloc=OS.linking.relocation,
        codemodel=OS.linking.code_model,
    )


@cache
def fingerprint() -> bytes:
    """All that shapes object code besides its IR, which the rest of our source produces."""
    return repr((cpu(), OS.linking, llvm.llvm_version_info)).encode() + Path(__file__).read_bytes()
