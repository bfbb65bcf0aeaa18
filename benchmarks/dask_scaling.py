"""Time iterated SpMM on one and on two single-thread Dask workers.

    python benchmarks/dask_scaling.py

The mesh and the first random matrix fit in one worker's memory limit, so their ratios measure the
cores alone. The second does not: one worker must spill to disk, and two need not.
"""

import argparse
import logging
import tempfile
import time

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from distributed import Client, LocalCluster, wait

import rarefy as rf

ROWS, DEGREE, WIDTH = 4096, 1024, 16  # of a chunk: 4.2 million entries
CUBE, SLABS = 96, 8


def panel(seed, side):
    """Rows whose entries are spread over all columns, and add up to 1."""
    rng, gap = np.random.default_rng(seed), side // DEGREE
    columns = rng.integers(gap, size=(ROWS, DEGREE), dtype=np.int32)
    columns += np.arange(DEGREE, dtype=np.int32) * gap
    positions = np.arange(ROWS + 1, dtype=np.int32) * DEGREE
    values = np.full(ROWS * DEGREE, 1 / DEGREE)
    return rf.from_buffers("csr", (ROWS, side), [positions, columns.ravel()], values)


def slab(number, side):
    """Rows of a 27-point stencil on a cube, which add up to at most 1."""
    line = sp.diags_array([1 / 3] * 3, offsets=[-1, 0, 1], shape=(CUBE, CUBE), format="csr")
    planes = line[number * CUBE // SLABS : (number + 1) * CUBE // SLABS]
    return rf.asarray(sp.kron(planes, sp.kron(line, line, "csr"), "csr")).copy()


def matrix(chunk, rows, count):
    side, meta = count * rows, rf.asarray(np.zeros((0, 0)), "csr")
    graph = {("matrix", n, 0): (chunk, n, side) for n in range(count)}
    return da.Array(graph, "matrix", ((rows,) * count, (side,)), meta=meta)


def measure(workers, chunk, rows, count, options):
    """The best time of a step, and the last iterate."""
    spmm = rf.kernel("Y[i,k] = A[i,j] * X[j,k]")
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=options.limit * 10**6,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster),
    ):
        wait(A := matrix(chunk, rows, count).persist())
        X = da.random.default_rng(0).random((count * rows, WIDTH), chunks=(rows, -1))
        times = []
        for _ in range(options.steps + 1):  # the first one compiles
            start = time.perf_counter()
            wait(X := spmm(A=A, X=X).persist())
            times.append(time.perf_counter() - start)
        return min(times[1:]), X.compute()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--panels", type=int, nargs="+", default=[8, 21], help="chunks, by rows")
    parser.add_argument("--limit", type=int, default=1000, help="of a worker's memory, in MB")
    parser.add_argument("--steps", type=int, default=6)
    options = parser.parse_args()
    # Chunks stay where they are made, and are spilled only when memory is nearly full.
    for threshold, share in {"target": 0.75, "spill": 0.85, "pause": 0.92}.items():
        dask.config.set({f"distributed.worker.memory.{threshold}": share})
    dask.config.set({"distributed.scheduler.work-stealing": False})
    print(f"{WIDTH} columns, {options.limit} MB for a worker")
    print(f"{'matrix':>16}{'1 worker':>12}{'2 workers':>12}{'ratio':>8}")
    mesh = ("mesh", slab, CUBE**3 // SLABS, SLABS)
    for name, chunk, rows, count in [mesh, *(("random", panel, ROWS, n) for n in options.panels)]:
        runs = (measure(workers, chunk, rows, count, options) for workers in (1, 2))
        (one, first), (two, second) = runs
        if not np.allclose(first, second):
            raise SystemExit("the two clusters disagree")
        size = count * chunk(0, count * rows).nbytes / 1e6
        print(f"{name:>7}{size:>6.0f} MB{one:>10.3f} s{two:>10.3f} s{one / two:>8.2f}", flush=True)


if __name__ == "__main__":
    main()
