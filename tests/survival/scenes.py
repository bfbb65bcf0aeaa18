"""What the scripts of these tests have in common."""

import ctypes
import faulthandler
import os
import signal
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

import rarefy as rf
from rarefy.runtime import pool

if sys.platform != "win32":
    import resource


def limit_cpu(seconds):
    if sys.platform != "win32":
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def wait_for_a_kernel():
    """Until the main thread is well inside one that Ctrl-C can stop."""
    looks = 0
    while looks < 5:
        time.sleep(0.02)
        looks = looks + 1 if pool._state[pool._INTERRUPTED_FRAME] else 0


def press_ctrl_c():
    if sys.platform == "win32":  # where `kill` ends the process
        signal.raise_signal(signal.SIGINT)
    else:
        os.kill(os.getpid(), signal.SIGINT)


@cache
def graph(side=4000):
    """Large enough for threads. Its values are small integers, so that sums are exact."""
    rng = np.random.default_rng(0)
    coords = rng.integers(side, size=(2, side * 25))
    return rf.from_coords(coords, rng.integers(1, 4, side * 25) * 1.0, (side, side), "csr")


@cache
def _row_sums():
    (rows, _), values = graph().to_coords()
    return np.bincount(rows, values, graph().shape[0])


def threaded_work(scale=1):
    """Computes a dense and a sparse result on all threads, and checks them."""
    A, ones = graph(), np.full(graph().shape[0], float(scale))
    y = rf.compute("y[i] = A[i,j] * x[j]", A=A, x=ones)
    np.testing.assert_array_equal(y, _row_sums() * scale)
    C = rf.compute("C[i,j] = A[i,j] + B[i,j]", A=A, B=A, format="csr")
    np.testing.assert_array_equal(C.values, A.values * 2)
    return y.sum()


def in_forked_child(work):
    if (pid := os.fork()) == 0:
        status = 1
        try:
            faulthandler.register(signal.SIGALRM, chain=True)  # a deadlock then shows its place
            signal.alarm(45)
            work()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0


def peak_memory():
    """In bytes."""
    if sys.platform == "linux":  # where ru_maxrss starts at the parent's figure
        return _status("VmHWM") << 10
    if sys.platform == "win32":
        counters = (ctypes.c_uint64 * 9)()  # a PROCESS_MEMORY_COUNTERS
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, 72)
        return counters[1]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def resident_data():
    return _status("RssAnon") << 10


def address_space():
    return _status("VmSize") << 10


def thread_count():
    return _status("Threads")


def _status(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])
