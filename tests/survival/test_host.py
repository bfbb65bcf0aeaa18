"""What the runtime learns about its machine, from made-up files where this one has none such."""

import ctypes
import os
import sys
from types import SimpleNamespace

import pytest

from rarefy.runtime import host

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux's files")
MB = 1 << 20


@pytest.fixture
def linux(tmp_path, monkeypatch):
    """Makes the host a Linux with 64 cores and these files."""
    from rarefy.runtime.system.linux import Linux

    def linux(membership, group_files, files=()):
        texts = {f"sys/fs/cgroup/{name}": text for name, text in group_files.items()}
        for name, text in {**texts, **dict(files), "proc/self/cgroup": membership}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
        monkeypatch.delenv("RAREFY_NUM_THREADS", raising=False)
        monkeypatch.setattr(host, "OS", Linux(tmp_path))
        return host.OS

    return linux


def quota_of_version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@linux_only
@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "30000 10000", "a/b/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/unseen\n0::/", quota_of_version_1("cpu,cpuacct", 400_000), 4),
        ("3:cpuacct,cpu:/a", quota_of_version_1("cpu/a", 400_000), 4),
        ("3:cpu:/", quota_of_version_1("cpu", -1), 64),
        ("", {}, 64),
    ],
)
def test_threads_follow_the_cpu_quota(linux, membership, files, threads):
    linux(membership, files)
    assert host.default_threads() == threads


@linux_only
@pytest.mark.parametrize(
    ("membership", "files", "limit", "left"),
    [
        ("0::/", {"memory.max": 100 * MB}, 100, 90),
        ("0::/a/b", {"a/memory.max": 50 * MB, "a/b/memory.max": "max"}, 50, 40),
        ("0::/", {"memory.max": 100 * MB, "memory.stat": f"anon {70 * MB}\nfile {MB}"}, 100, 30),
        (
            "3:cpu:/x\n4:memory:/unseen\n0::/",
            {"memory/memory.limit_in_bytes": 70 * MB, "memory/memory.stat": f"total_rss {20 * MB}"},
            70,
            50,
        ),
        ("0::/", {"memory.max": 900 * MB}, 900, 500),
    ],
    ids=["container", "limit on a parent", "other processes", "version 1", "a full machine"],
)
def test_memory_follows_the_tightest_limit(linux, membership, files, limit, left):
    machine = "MemTotal: 2048000 kB\nSwapFree: 102400 kB\nAnonPages: 1638400 kB\nCached: 9000 kB"
    process = "Name:\tpython\nGroups:\nRssAnon:\t10240 kB\nRssFile:\t99999 kB"
    system = linux(membership, files, {"proc/meminfo": machine, "proc/self/status": process})
    assert (system.memory_limit(), system.memory_left()) == (limit * MB, left * MB)


@linux_only
@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("1 Data 48K, 1 Instruction 32K, 2 Unified 2048K, 3 Unified 36864K", (48, 2048, 36864)),
        ("1 Data 128K, 2 Unified 4096K", (128, 4096, 4096)),
        ("1 Data, 2 Unified", (32, 512, 8192)),
    ],
)
def test_cache_sizes(linux, listed, expected):
    files = {
        f"sys/devices/system/cpu/cpu0/cache/index{n}/{name}": word
        for n, cache in enumerate(listed.split(","))
        for name, word in zip(("level", "type", "size"), cache.split(), strict=False)
    }
    linux("", {}, files)
    assert host.caches.__wrapped__() == tuple(kilobytes << 10 for kilobytes in expected)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX C library")
def test_macos_takes_the_caches_of_its_fastest_cores():
    from rarefy.runtime.system.macos import MacOS

    settings = {b"hw.perflevel0.l2cachesize": 12 * MB, b"hw.l2cachesize": 4 * MB}
    settings[b"hw.l1dcachesize"] = 65536

    def sysctlbyname(name, value, *_):
        ctypes.cast(value, ctypes.POINTER(ctypes.c_uint32))[0] = settings.get(name, 7)
        return 0 if name in settings else -1

    system = MacOS()
    system.libc = SimpleNamespace(sysctlbyname=sysctlbyname)
    assert system.cache_sizes() == {1: 65536, 2: 12 * MB}
