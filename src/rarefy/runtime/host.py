"""The machine that kernels run on: its CPU, its caches, its cores and its memory."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.compiler.target import Target
from rarefy.runtime.system import OS

# LLVM is used by one thread at a time, and never across a fork. Its holder may log and start
# threads, so those modules are loaded first: a fork then takes their locks after this one.
LOCK = threading.RLock()
OS.at_fork(
    before=LOCK.acquire,
    after_in_parent=LOCK.release,
    after_in_child=lambda: LOCK._at_fork_reinit(),  # type: ignore[attr-defined]
)


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str
    vector_bytes: int


class Caches(NamedTuple):
    """The bytes of one data cache of each level. Several cores may share the outer ones."""

    l1: int
    l2: int
    last: int


# RAREFY_CPU limits the instructions that are used, to test the code that older CPUs get.
_X86_LEVELS = {"x86-64": 16, "x86-64-v2": 16, "x86-64-v3": 32, "x86-64-v4": 64}
_USUAL_CACHES = Caches(32 << 10, 512 << 10, 8 << 20)


@cache
def cpu() -> Cpu:
    with LOCK:
        return _detect()


def _detect() -> Cpu:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, level = llvm.get_process_triple(), os.environ.get("RAREFY_CPU")
    if level:
        if level not in _X86_LEVELS or not triple.startswith("x86_64"):
            raise InvalidError(
                f"RAREFY_CPU is {level!r}; on x86-64 it may be {', '.join(_X86_LEVELS)}"
            )
        return Cpu(triple, level, "", _X86_LEVELS[level])
    features = llvm.get_host_cpu_features()
    width = 64 if features.get("avx512f") else 32 if features.get("avx2") else 16
    return Cpu(triple, llvm.get_host_cpu_name(), features.flatten(), width)


@cache
def caches() -> Caches:
    known = {level: size for level, size in OS.cache_sizes().items() if size}
    l2 = known.get(2, _USUAL_CACHES.l2)
    last = known[max(known)] if known.keys() - {1} else _USUAL_CACHES.last
    return Caches(known.get(1, _USUAL_CACHES.l1), l2, max(l2, last))


def default_threads() -> int:
    text = os.environ.get("RAREFY_NUM_THREADS", "").strip()
    if not text:
        return min(OS.cores(), limits.THREADS)
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= limits.THREADS):
        raise InvalidError(
            f"RAREFY_NUM_THREADS is {text!r}, but must be from 1 to {limits.THREADS}"
        )
    return int(text)


@cache
def memory() -> int:
    """The most bytes that one result may take. Past it, the system would kill the process."""
    return OS.memory_limit() * 3 // 4


@cache
def target(threads: int) -> Target:
    """This machine, as the planner sees it."""
    few = cpu().triple.startswith("x86_64") and cpu().vector_bytes < 64
    return Target(threads, cpu().vector_bytes, *caches(), registers=16 if few else 32)
