"""Turns a function of the loop IR into machine code in this process."""

from __future__ import annotations

import hashlib
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from rarefy.loops.statements import Function
from rarefy.runtime import codegen, disk_cache, store
from rarefy.runtime.codegen import Tier
from rarefy.runtime.host import LOCK, Cpu, cpu, default_threads
from rarefy.runtime.linker import link
from rarefy.runtime.system import OS

_support: dict[str, Linked] = {}
_loaded: weakref.WeakValueDictionary[str, Linked] = weakref.WeakValueDictionary()
_compiling: set[Future[bytes]] = set()


class Code(NamedTuple):
    """Names a function's object code on disk."""

    key: str
    name: str
    tier: Tier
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
        self._linked: dict[Code, Linked] = {}
        self._images: dict[Code, bytes | Future[bytes]] = {}  # each after those that it calls
        self._callees: dict[str, Code] = {}
        self._workers: ThreadPoolExecutor | None = None

    def add(self, function: Function, tier: Tier, called_from_c: bool = True) -> Code:
        """Its code of this tier, or of a better one that is at hand."""
        from rarefy.compiler.backends.llvm import print_llvm

        text, needs = print_llvm(function, called_from_c, OS.complex_in_memory)
        digest = hashlib.sha256(fingerprint() + text.encode()).hexdigest()
        callees = tuple(map(self._callee, needs))
        for each in reversed(list(Tier)[tier:]):
            code = Code(f"{digest[:-1]}{each:d}", function.name, each, callees)
            if (known := _loaded.get(code.key)) is not None:
                self._linked[code] = known
            elif code not in self._images and (image := disk_cache.read(code.key)):
                self._images[code] = image
            if code in self._linked or code in self._images:
                return code
        self._images[code] = self._start(code, text)
        return code

    def is_compiled(self) -> bool:
        return all(isinstance(image, bytes) or image.done() for image in self._images.values())

    def link(self) -> dict[Code, Linked]:
        """Waits for whatever is still being compiled."""
        with LOCK, self._cancelled_on_error():
            for code, image in self._images.items():
                made = image if isinstance(image, bytes) else image.result()
                self._linked[code] = _loaded.get(code.key) or Linked(code, made)
        return self._linked

    @contextmanager
    def adding(self) -> Iterator[None]:
        """After this block its threads go on by themselves, and end with their work."""
        with LOCK, self._cancelled_on_error():
            yield
            if self._workers is not None:
                self._workers.shutdown(wait=False)

    @contextmanager
    def _cancelled_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if self._workers is not None:
                self._workers.shutdown(cancel_futures=True)
            raise

    def _callee(self, function: Function) -> Code:
        if function.name in _support:
            return _support[function.name].code
        if function.name not in self._callees:
            self._callees[function.name] = self.add(function, Tier.FAIR, False)
        return self._callees[function.name]

    def _start(self, code: Code, text: str) -> bytes | Future[bytes]:
        self._workers = self._workers or ThreadPoolExecutor(default_threads(), "rarefy-compiler")
        try:
            future = self._workers.submit(_compiled, code, text, cpu())
        except RuntimeError:  # no thread can start, as when the interpreter is exiting
            return _compiled(code, text, cpu())
        _compiling.add(future)
        future.add_done_callback(_compiling.discard)
        return future


def _before_fork() -> None:
    """A child must not inherit LLVM in the middle of a job."""
    LOCK.acquire()
    wait([future for future in _compiling.copy() if not future.cancelled()])


OS.at_fork(before=_before_fork, after_in_parent=LOCK.release)  # `host` resets the child's lock


def load(function: Function) -> Linked:
    with (batch := Batch()).adding():
        code = batch.add(function, Tier.BEST)
    return batch.link()[code]


class Routines:
    """Functions that Python or the system calls. They are never unmapped."""

    def __init__(self, *functions: Callable[[], Function]) -> None:
        self._functions = functions
        self._linked: list[Linked] = []
        self._started: tuple[Batch, list[Code]] | None = None

    def start(self) -> None:
        """Link them from disk, or else have other threads compile them."""
        with LOCK:
            if self._linked or self._started:
                return
            names = [f"{f.__module__}.{f.__name__}" for f in self._functions]
            key = store.key_of(fingerprint(), names)
            with suppress(Evicted):
                self._linked = [find(code) for code in store.load(key, "the runtime") or ()]
            if not self._linked:
                with (batch := Batch()).adding():
                    codes = [batch.add(function(), Tier.FAIR) for function in self._functions]
                store.save(key, codes)
                self._started = batch, codes

    def addresses(self) -> list[int]:
        with LOCK:
            self.start()
            if self._started:
                # If the wait is interrupted, a later call starts again.
                (batch, codes), self._started = self._started, None
                self._linked = list(map(batch.link().__getitem__, codes))
            return [each.address for each in self._linked]


def _compiled(code: Code, text: str, target: Cpu) -> bytes:
    start = time.perf_counter()
    disk_cache.write(code.key, image := codegen.object_code(text, target, code.tier))
    taken, tier = 1e3 * (time.perf_counter() - start), code.tier.name.lower()
    store.log.info(
        "machine code of %s: compiled in %.1f ms, as no %s code was known", code.name, taken, tier
    )
    return image


def listing(functions: list[Function], assembly: bool, target: Cpu | None = None) -> str:
    """The optimised LLVM IR, or the assembly."""
    from rarefy.compiler.backends.llvm import print_llvm

    texts = [print_llvm(function, True, OS.complex_in_memory).text for function in functions]
    with LOCK:
        return codegen.listing(texts, target or cpu(), assembly)


@cache
def fingerprint() -> bytes:
    """All that shapes object code besides its IR, which the rest of our source produces."""
    return (
        repr((cpu(), OS.linking, llvm.llvm_version_info)).encode()
        + Path(codegen.__file__).read_bytes()
    )
