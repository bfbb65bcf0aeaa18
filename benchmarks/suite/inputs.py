"""The data: seeded generators, whose entries grow in step with `scale`, and real matrices."""

import math
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp


def _from_coords(coords, shape, rng):
    coords = tuple(np.asarray(axis, np.int32) for axis in coords)
    tensor = sp.coo_array((rng.random(len(coords[0])) + 0.5, coords), shape)
    if tensor.ndim == 2:
        return tensor.tocsr()
    tensor.sum_duplicates()
    return tensor


def _skewed(count, side, rng):
    """Coordinates of which a few are very common, in no order."""
    return rng.permutation(side)[(side * rng.random(count) ** 2.5).astype(int)]


def mesh(scale, rng):
    """A five-point stencil: short, even rows, and too large for the caches."""
    side = round(1000 * math.sqrt(scale))
    line = sp.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = sp.csr_array(sp.kronsum(line, line))
    matrix.data = rng.random(matrix.nnz) + 0.5
    return matrix


def cube(scale, rng):
    """A 27-point stencil."""
    line = sp.diags_array(
        [1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(round(64 * scale ** (1 / 3)),) * 2
    )
    matrix = sp.csr_array(sp.kron(line, sp.kron(line, line, "csr"), "csr"))
    matrix.data = rng.random(matrix.nnz) + 0.5
    return matrix


def local(scale, rng):
    """About 14 entries a row, scattered near the diagonal."""
    side = round(40_000 * scale)
    rows = rng.integers(side, size=side * 14)
    columns = (rows + rng.laplace(scale=100, size=rows.size).astype(int)) % side
    return _from_coords((rows, columns), (side, side), rng)


def social(scale, rng):
    """A symmetric graph with hubs: very uneven rows."""
    side = round(30_000 * scale)
    ends = _skewed(side * 10, side, rng).reshape(2, -1)
    return _from_coords(np.hstack([ends, ends[::-1]]), (side, side), rng)


def blocks(scale, rng):
    """Dense 6 x 6 blocks in bands, as in a stiffness matrix: long rows that overlap."""
    side = round(900 * scale)
    offsets = [-21, -20, -19, -1, 0, 1, 19, 20, 21]
    bands = sp.diags_array(np.ones(9), offsets=offsets, shape=(side, side))
    matrix = sp.kron(bands, np.ones((6, 6)), format="coo")
    return _from_coords(matrix.coords, matrix.shape, rng)


def strokes(scale, rng):
    """A page of line art: short runs of pixels."""
    side, count = round(2500 * math.sqrt(scale)), round(20_000 * scale)
    start, heading = rng.integers(side, size=(2, count, 1)), rng.uniform(-1, 1, (2, count, 1))
    pixels = (start + heading * np.arange(24)).astype(int) % side
    return _from_coords(pixels.reshape(2, -1), (side, side), rng)


def triples(scale, rng):
    """A knowledge graph: subject, relation, object."""
    side, count = round(15_000 * scale), round(300_000 * scale)
    shape = side, 200, side
    return _from_coords([_skewed(count, extent, rng) for extent in shape], shape, rng)


def surface(scale, rng):
    """The voxels on a sphere, as a scanner would see them."""
    radius = round(70 * math.sqrt(scale))
    points = rng.normal(size=(3, round(80_000 * scale)))
    points = radius + radius * points / np.linalg.norm(points, axis=0)
    return _from_coords(points, (2 * radius + 1,) * 3, rng)


GENERATORS = {f.__name__: f for f in (mesh, cube, local, social, blocks, strokes, triples, surface)}


def generate(name, scale=1):
    return GENERATORS[name](scale, np.random.default_rng(0))


def read_folder(folder):
    """The matrices in a folder's Matrix Market and SciPy .npz files, with their names."""
    for path in sorted(Path(folder).iterdir()):
        if path.suffix == ".npz" or ".mtx" in path.suffixes:
            matrix = sp.load_npz(path) if path.suffix == ".npz" else scipy.io.mmread(path)
            matrix = sp.csr_array(abs(matrix) if matrix.dtype.kind == "c" else matrix, dtype=float)
            matrix.sum_duplicates()
            yield path.name.split(".mtx")[0].removesuffix(".npz"), matrix
