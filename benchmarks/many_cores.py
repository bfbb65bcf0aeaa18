"""The speed-up that each kernel's plan allows on many cores, before memory bandwidth.

    python -m benchmarks.many_cores [KERNEL ...]

A kernel is planned for 16 and for 64 threads, and run on one with a clock read at each chunk. All
time outside the chunks counts as serial. Threads are then taken to pick the chunks in order.
"""

import heapq
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import scipy.sparse as sp

import rarefy as rf
from rarefy.compiler.lower.phase import Phase
from rarefy.compiler.lower.routines.frame import THREADS
from rarefy.loops.types import I32, WORDS
from rarefy.loops.values import cast
from rarefy.runtime.steps import Runnable

from .suite import inputs, subject
from .suite.meters import timed
from .suite.workloads import WORKLOADS, operands

KERNELS = [*WORKLOADS, "spmm-transposed", "spmv-one-long-row"]
# Each chunk's start and end, as seconds and nanoseconds.
CLOCK = np.zeros((1 << 14, 2, 2), np.int64)
# Of the last call: each phase's threads, its chunks' seconds, and the time taken to note those.
phases = []


def instrument():
    each_chunk, initialise = Phase.each_chunk, Runnable.__init__

    @contextmanager
    def timed_chunks(phase):
        with each_chunk(phase) as chunk:
            start = cast(phase.code.variable("clock", CLOCK.ctypes.data), WORDS) + chunk * 4
            phase.code.call("clock_gettime", time.CLOCK_MONOTONIC, start, returns=I32)
            yield chunk
            phase.code.call("clock_gettime", time.CLOCK_MONOTONIC, start + 2, returns=I32)

    def on_one_thread(self, step, code):
        initialise(self, step, code)
        for words in self._words:
            words[THREADS] = 1
        self._threads, native = 1, self._call

        def call(*arguments):
            status, start = native(*arguments), time.perf_counter()
            chunks = np.diff(CLOCK[: step.chunks] @ [1, 1e-9])[:, 0]
            CLOCK[: step.chunks] = 0
            phases.append((step.threads, chunks, time.perf_counter() - start))
            return status

        self._call = call

    Phase.each_chunk, Runnable.__init__ = timed_chunks, on_one_thread


def makespan(threads, chunks):
    ends = [0.0] * threads
    for seconds in chunks:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def measured(run):
    """The serial seconds and each phase's chunks, each at its best in several calls."""
    calls = []
    for _ in range(6):
        phases.clear()
        seconds = timed(run)[0]
        threads, chunks, noting = zip(*phases, strict=True)
        calls.append((seconds - sum(noting) - sum(map(np.sum, chunks)), *chunks))
    serial, *chunks = (np.min(each, axis=0) for each in zip(*calls[2:], strict=True))
    return serial, list(zip(threads, chunks, strict=True))


def cases(wanted):
    """Each name, and a function that gives a new kernel's call and a converter for its result."""
    for kernel in filter(WORKLOADS.__contains__, wanted):
        name = WORKLOADS[kernel].inputs[0]
        given = operands(kernel, inputs.generate(name, 2 if name == "mesh" else 20))
        yield kernel, lambda kernel=kernel, given=given: subject.rarefy(kernel, given)
    mesh = inputs.generate("mesh")
    if "spmm-transposed" in wanted:
        A, X = rf.asarray(mesh.astype(np.float32)), np.ones((mesh.shape[0], 64), np.float32)
        yield "spmm-transposed", _dense("Y[j,k] = A[i,j] * X[i,k]", A=A, X=X)
    if "spmv-one-long-row" in wanted:
        x = np.ones(mesh.shape[1])
        star = rf.asarray(sp.vstack([mesh, sp.csr_array(x[None])], "csr"))
        yield "spmv-one-long-row", _dense("y[i] = A[i,j] * x[j]", A=star, x=x)


def _dense(source, **given):
    return lambda: (partial(rf.kernel(source), **given), np.asarray)


def main(*wanted):
    instrument()
    print("| Kernel | ms on one thread | Serial share | At 16 threads | At 64 |")
    print("|---|--:|--:|--:|--:|")
    for name, prepare in cases(wanted or KERNELS):
        speed_ups = []
        for threads in (16, 64):
            os.environ["RAREFY_NUM_THREADS"] = str(threads)
            serial, shared = measured(prepare()[0])
            total = serial + sum(chunks.sum() for _, chunks in shared)
            speed_ups.append(f"{total / (serial + sum(makespan(*each) for each in shared)):.1f}")
        serial += sum(chunks.sum() for threads, chunks in shared if threads == 1)
        print(
            f"| {name} | {1e3 * total:.0f} | {serial / total:.1%} | {' | '.join(speed_ups)} |",
            flush=True,
        )


if __name__ == "__main__":
    # This code holds an address of this process.
    with tempfile.TemporaryDirectory() as os.environ["RAREFY_CACHE_DIR"]:
        main(*sys.argv[1:])
