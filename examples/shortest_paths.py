"""Distances from node 0 by products in the min-plus semiring, checked against SciPy's Dijkstra.

python examples/shortest_paths.py [MATRIX]    # an edge from i to j is as long as |entry (i, j)|
"""

import sys

import numpy as np
from scipy.sparse.csgraph import dijkstra

import rarefy as rf


@rf.jit
def relax(lengths, distance):
    return np.minimum(distance, (distance[:, None] + lengths).min(axis=0))


def shortest_paths(graph, source):
    # A gap is an edge of infinite length, while a stored 0 is an edge that costs nothing.
    lengths = graph.with_fill_value(np.inf)
    distance = np.full(len(graph), np.inf)
    distance[source] = 0
    while not np.array_equal(distance, closer := relax(lengths, distance)):
        distance = closer
    return distance


def main(path=None):
    graph = rf.read(path, "csr") if path else rf.random((2000, 2000), 0.002, "csr", rng=1)
    graph = abs(graph).astype(float)
    distance = shortest_paths(graph, 0)
    np.testing.assert_allclose(distance, dijkstra(graph.to_scipy(), indices=0))
    reached = distance[np.isfinite(distance)]
    print(f"{len(reached):,} nodes reached, the farthest at {reached.max():.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
