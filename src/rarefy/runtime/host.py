"""The machine that kernels run on: its CPU, its cores and its memory."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from rarefy.base import limits
from rarefy.base.errors import InvalidError

# LLVM is used by one thread at a time, and never across a fork.
LOCK = threading.RLock()
os.register_at_fork(
    before=LOCK.acquire,
    after_in_parent=LOCK.release,
    after_in_child=LOCK._at_fork_reinit,  # type: ignore[attr-defined]
)


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str
    vector_bytes: int


# RAREFY_CPU limits the instructions that are used, to test the code that older CPUs get.
_X86_LEVELS = {"x86-64": 16, "x86-64-v2": 16, "x86-64-v3": 32, "x86-64-v4": 64}

# By controller: version 2 of control groups names none.
_LIMIT_FILES = {
    "": ("sys/fs/cgroup", "memory.max"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
}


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


def default_threads() -> int:
    text = os.environ.get("RAREFY_NUM_THREADS", "").strip()
    if not text:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= limits.THREADS):
        raise InvalidError(
            f"RAREFY_NUM_THREADS is {text!r}, but must be from 1 to {limits.THREADS}"
        )
    return int(text)


@cache
def memory() -> int:
    """The most bytes that one result may take. Past it, the system would kill the process."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *group_limits(Path("/"))]) * 3 // 4


def group_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group, such as a container, and its parents."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in _LIMIT_FILES:
            continue
        mount, name = _LIMIT_FILES[controllers]
        steps = [step for step in group.split("/") if step]
        for depth in range(len(steps) + 1):
            # A container sees only some of these folders, and "max" means no limit.
            with contextlib.suppress(OSError, ValueError):
                yield int(root.joinpath(mount, *steps[:depth], name).read_bytes())
