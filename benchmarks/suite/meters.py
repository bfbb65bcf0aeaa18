"""Measures time, memory and this machine's copy bandwidth."""

import ctypes
import math
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from rarefy.runtime import spares


def timed(run):
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def best_time(run, budget):
    """The least seconds of at least two runs, which together take at least `budget`."""
    times = []
    while len(times) < 2 or sum(times) < budget:
        times.append(timed(run)[0])
    return min(times)


def by_turns(*calls, seconds=0.3):
    """The least processor time of each. They take turns, so that all meet the same noise."""
    rounds, start = [], time.process_time()
    while len(rounds) < 5 or time.process_time() - start < seconds:
        rounds.append([])
        for call in calls:
            before = time.process_time()
            call()
            rounds[-1].append(time.process_time() - before)
    return np.min(rounds, axis=0)


def peak(run):
    """The most bytes of resident memory that `run` adds, its result included. nan without glibc."""
    if platform.libc_ver()[0] != "glibc":
        return math.nan
    spares.release()
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be free to use
    Path("/proc/self/clear_refs").write_text("5")  # restarts the high-water mark
    before, _result = _resident("VmRSS"), run()
    return _resident("VmHWM") - before


def _resident(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) << 10


def copy_bandwidth(threads):
    """Bytes a second in a copy far larger than the caches, counting those read and written."""
    source = np.ones(1 << 26)
    targets, sources = (np.array_split(array, threads) for array in (source.copy(), source))
    with ThreadPoolExecutor(threads) as pool:
        return 2 * source.nbytes / best_time(lambda: list(pool.map(np.copyto, targets, sources)), 1)
