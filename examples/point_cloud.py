"""A small sparse convolutional network, checked against a dictionary of the occupied voxels.

python examples/point_cloud.py [POINTS]    # text, with x, y and z on each line
"""

import itertools
import sys
from collections import defaultdict

import numpy as np

import rarefy as rf

GRID, CHANNELS, CLASSES = 128, 8, 4
VOXELS = ("dense", "compressed", "compressed", "compressed", "dense")  # batch, x, y, z, channel


def network(voxels, first, second, head):
    x = np.maximum(rf.nn.conv(voxels, first, padding=1, submanifold=True), 0)
    x = rf.nn.max_pool(x, 2, stored_only=True)
    x = np.maximum(rf.nn.conv(x, second, padding=1, submanifold=True), 0)
    return x.max(axis=(0, 1, 2, 3)) @ head


def reference_layer(sites, weights):
    result = {}
    for x, y, z in sites:
        total = np.zeros(CHANNELS)
        for p, q, r in itertools.product(range(3), repeat=3):
            if (neighbour := (x + p - 1, y + q - 1, z + r - 1)) in sites:
                total += sites[neighbour] @ weights[p, q, r]
        result[x, y, z] = np.maximum(total, 0)
    return result


def reference(cells, first, second, head):
    counts, pooled = defaultdict(lambda: np.zeros(1)), defaultdict(float)
    for cell in cells.tolist():
        counts[tuple(cell)] += 1
    for (x, y, z), features in reference_layer(counts, first).items():
        coarse = x // 2, y // 2, z // 2
        pooled[coarse] = np.maximum(pooled[coarse], features)
    return np.max(list(reference_layer(pooled, second).values()), axis=0) @ head


def sphere(rng):
    points = rng.normal(size=(4000, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def main(path=None):
    rng = np.random.default_rng(0)
    points = np.loadtxt(path, usecols=range(3), ndmin=2) if path else sphere(rng)
    points = points - points.min(axis=0)
    cells = (points * ((GRID - 1) / (points.max() or 1))).astype(int)
    zeros = np.zeros(len(cells), int)
    # Points in the same voxel add up, so the one input channel is their count.
    voxels = rf.from_coords([zeros, *cells.T, zeros], 1.0, (1, GRID, GRID, GRID, 1), VOXELS)
    shapes = (3, 3, 3, 1, CHANNELS), (3, 3, 3, CHANNELS, CHANNELS), (CHANNELS, CLASSES)
    weights = [rng.normal(size=shape) / 3 for shape in shapes]
    scores = network(voxels, *weights)
    np.testing.assert_allclose(scores, reference(cells, *weights), atol=1e-9)
    print(f"{voxels.nnz:,} of {voxels.size:,} voxels are occupied; scores {scores.round(3)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
