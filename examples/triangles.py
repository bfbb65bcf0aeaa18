"""Counts a graph's triangles with a masked product, checked against sets of neighbours.

python examples/triangles.py [MATRIX]    # an entry (i, j) is an edge, in either direction
"""

import sys
from collections import defaultdict

import numpy as np

import rarefy as rf


@rf.jit
def count(lower):
    # The mask moves inside the product, so the paths of two edges are never stored.
    return (lower * (lower @ lower)).sum()


def reference(graph):
    earlier = defaultdict(set)
    coords, values = graph.to_coords()
    for i, j in coords[:, values != 0].T.tolist():
        if i != j:
            earlier[max(i, j)].add(min(i, j))
    return sum(len(others & earlier.get(j, set())) for others in earlier.values() for j in others)


def main(path=None):
    graph = rf.read(path, "csr") if path else rf.random((1000, 1000), 0.01, "csr", rng=0)
    edges = graph != 0
    triangles = count(rf.tril(edges | edges.T, -1).astype(np.int64))
    assert triangles == reference(graph)
    print(f"{triangles:,} triangles")


if __name__ == "__main__":
    main(*sys.argv[1:])
