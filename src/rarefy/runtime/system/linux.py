"""Linux, where a control group, such as a container's, may allow less than the machine has."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rarefy.base.caching import cached_property
from rarefy.runtime.system.posix import Posix


class Linux(Posix):
    huge_page_advice, free_page_advice = 14, 8  # MADV_HUGEPAGE and MADV_FREE

    def __init__(self, root: Path = Path("/")) -> None:
        super().__init__()
        self._root = root

    def cores(self) -> int:
        return min([len(os.sched_getaffinity(0)), *self._quotas])

    def cache_sizes(self) -> dict[int, int]:
        sizes = {}
        for cache in self._root.glob("sys/devices/system/cpu/cpu0/cache/index*"):
            with suppress(ValueError):  # many virtual machines give no size
                if _read(cache / "type") != "Instruction":
                    kilobytes = int(_read(cache / "size").removesuffix("K"))
                    sizes[int(_read(cache / "level"))] = kilobytes << 10
        return sizes

    def memory_limit(self) -> int:
        return min([super().memory_limit(), *self._memory_limits.values()])

    def memory_left(self) -> int:
        # Cached files make way when memory is needed, so only the other pages count as used.
        machine = self._root / "proc/meminfo"
        total, used = _totals(machine, "MemTotal: SwapFree:", "AnonPages: Shmem:")
        left = [(total - used) << 10 if total else self.memory_limit()]
        if self._memory_limits:
            (own,) = _totals(self._root / "proc/self/status", "RssAnon: RssShmem:")
            for group, limit in self._memory_limits.items():
                # The names are those of version 2 of control groups, and then of version 1.
                counts = _totals(group / "memory.stat", "anon shmem", "total_rss total_shmem")
                left.append(limit - max(own << 10, *counts))
        return min(left)

    @cached_property
    def _quotas(self) -> list[int]:
        """The groups' limits on CPU time, in cores, rounded up."""
        quotas = []
        for group in self._groups("cpu"):
            words = _read(group / "cpu.max").split() or [
                _read(group / f"cpu.cfs_{name}_us") for name in ("quota", "period")
            ]
            if all(word.isdecimal() for word in words):  # "max" and -1 mean no limit
                quota, period = map(int, words)
                quotas.append(-(-quota // period))
        return quotas

    @cached_property
    def _memory_limits(self) -> dict[Path, int]:
        """By group, for those that allow less than the machine has."""
        installed, limits = super().memory_limit(), {}
        for group in self._groups("memory"):
            text = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
            if text.isdecimal() and int(text) < installed:
                limits[group] = int(text)
        return limits

    def _groups(self, controller: str) -> Iterator[Path]:
        """The folders of this process's group and its parents. A container sees only some."""
        for line in _read(self._root / "proc/self/cgroup").splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 1 mounts each set of controllers under its name. Version 2 names none.
            if not controllers or controller in controllers.split(","):
                steps = [step for step in group.split("/") if step]
                for mount in {controllers, controllers and controller}:
                    for depth in range(len(steps) + 1):
                        yield self._root.joinpath("sys/fs/cgroup", mount, *steps[:depth])


def _read(path: Path) -> str:
    """Empty if the system has no such file."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


def _totals(path: Path, *sums: str) -> list[int]:
    """From a file whose lines are a name and a number: the total of each list of names."""
    lines = [line.split() for line in _read(path).splitlines()]
    numbers = {words[0]: words[1] for words in lines if len(words) > 1}
    return [sum(int(numbers.get(name, 0)) for name in names.split()) for names in sums]
