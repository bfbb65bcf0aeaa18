"""The programs' graphs, scan and table of events: generated, or from a folder of the user's."""

import os
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

from ..suite import inputs

FOLDER = "RAREFY_BENCHMARK_DATA"  # the variable that tells a worker of that folder


def _given(name):
    """From `name.mtx` or `name.tns`, perhaps gzipped. None if there is no such file."""
    for path in Path(os.environ[FOLDER]).glob(f"{name}.*") if FOLDER in os.environ else ():
        if ".mtx" in path.suffixes:
            return sp.coo_array(scipy.io.mmread(path), dtype=float)
        *coords, values = np.loadtxt(path).T
        return sp.coo_array((values, tuple(axis.astype(np.int32) - 1 for axis in coords)))
    return None


def _undirected(ends, side):
    ends = ends[:, ends[0] != ends[1]].astype(np.int32)
    graph = sp.csr_array(
        (np.ones(2 * ends.shape[1]), tuple(np.hstack([ends, ends[::-1]]))), (side, side)
    )
    graph.data[:] = 1
    return graph


def social():
    """A connected graph with hubs, and with the triangles that groups of neighbours make."""
    if (given := _given("social")) is not None:
        return given.tocsr()
    rng, side = np.random.default_rng(0), 36_000
    nodes = np.arange(side)
    ring, hubs = [nodes, (nodes + 1) % side], (side * rng.random((2, 90_000)) ** 3).astype(int)
    first = rng.integers(side, size=90_000)
    groups = [first, first // 12 * 12 + rng.integers(12, size=first.size)]
    return _undirected(np.hstack([ring, hubs, groups]), side)


def roads():
    """A street grid with a quarter of its streets missing: short rows and long paths."""
    if (given := _given("roads")) is not None:
        return given.tocsr()
    rng, number = np.random.default_rng(0), np.arange(500**2).reshape(500, 500)
    across, along = (
        [number[:, :-1].ravel(), number[:, 1:].ravel()],
        [number[:-1].ravel(), number[1:].ravel()],
    )
    return _undirected(
        np.hstack([across, np.compress(rng.random(499 * 500) < 0.5, along, 1)]), number.size
    )


def scan():
    """The occupied voxels of a surface."""
    return given if (given := _given("scan")) is not None else inputs.generate("surface")


def events():
    """Counts of events by four attributes, some of whose values are common."""
    if (given := _given("events")) is not None:
        return given
    rng, shape = np.random.default_rng(0), (4000, 100, 365, 24)
    coords = tuple((side * rng.random(330_000) ** 2).astype(np.int32) for side in shape)
    counts = sp.coo_array((np.ones(330_000), coords), shape)
    counts.sum_duplicates()
    return counts
