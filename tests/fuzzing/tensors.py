"""Random formats and operands, and an independent check of a tensor's structure."""

import itertools

import ml_dtypes
import numpy as np

import rarefy as rf
from rarefy.base import dtypes

COMMON = ["float64", "float64", "float32", "int32", "int64"]
DTYPES = [
    *COMMON,
    *("bool", "int8", "int16", "uint8", "uint16", "uint32", "uint64"),
    *("float16", ml_dtypes.bfloat16, "complex64", "complex128"),
]


def draw_format(rng, rank, exotic=True, large=False):
    names = [f"d{dim}" for dim in range(rank)]
    order = rng.sample(names, rank) if rng.random() < 0.5 else names
    levels, inner = [], []
    for name in order:
        if exotic and rng.random() < 0.12:
            block = rng.choice([1, 2, 2, 3, 4])
            levels.append(f"{name} floordiv {block}")
            inner.append(f"{name} mod {block}")
        else:
            levels.append(name)
    kinds = []
    for n in range(len(levels) + len(inner)):
        choices = ["dense", "dense", "compressed", "compressed", "compressed"]
        if kinds and kinds[-1].startswith(("compressed", "singleton", "loose")):
            choices += ["singleton"] + ["singleton(soa)"] * exotic
        if exotic and rng.random() < 0.3:
            choices += [
                "loose_compressed",
                "batch",
                "compressed(nonordered)",
                "compressed(nonunique)",
            ]
        kinds.append("dense" if n >= len(levels) and rng.random() < 0.8 else rng.choice(choices))
    if inner and rng.random() < 0.3:  # n = m, so that any data fits
        block = inner[-1].split()[-1]
        kinds[-1] = f"structured[{block}, {block}]"
    spelled = ", ".join(
        f"{level}: {kind}" for level, kind in zip(levels + inner, kinds, strict=True)
    )
    narrow = exotic and not large
    widths = [None] * 6 + [32, 64] + [16] * narrow
    return rf.Format(
        f"({', '.join(names)}) -> ({spelled})",
        rng.choice(widths),
        rng.choice(widths + [8] * narrow),
    )


def draw_values(rng, shape, dtype, wild):
    """Small whole numbers and halves, so that sums and products are exact."""
    generator, dtype = np.random.default_rng(rng.getrandbits(32)), np.dtype(dtype)
    values = generator.integers(
        0 if dtype.kind in "ub" else -3, 2 if dtype.kind == "b" else 4, shape
    )
    if dtype.kind in "iu" and wild:
        values = values * (np.iinfo(dtype).max // 7)
    if dtype.kind in "fV":
        values = values / 2
        if wild:
            odd = generator.choice([np.inf, -np.inf, np.nan], shape)
            values = np.where(generator.random(shape) < 0.08, odd, values)
    if dtype.kind == "c":
        values = values + 1j * generator.integers(-2, 3, shape)
    return np.asarray(values).astype(dtype)


def draw_operand(rng, shape, dtype, plain, large=False, gaps=()):
    """An operand, its dense values, its fill value, and where it has entries."""
    values = draw_values(rng, shape, dtype, not plain and rng.random() < 0.15)
    zero = values.dtype.type(0)
    if rng.random() < 0.3:
        layout = rng.choice(["C", "C", "F", "strided"])
        operand = np.repeat(values, 2, -1)[..., ::2] if layout == "strided" else values.copy(layout)
        return operand, values, zero, np.ones(shape, bool)
    fills = {
        "f": [1, 2.5, np.inf, -np.inf, np.nan],
        "i": [1, -1, 3],
        "u": [1, 3],
        "b": [1],
        "c": [1, 1j],
    }
    fill = zero
    if gaps:
        fill = values.dtype.type(rng.choice(gaps))
    elif not plain and rng.random() < 0.3:
        fill = values.dtype.type(rng.choice(fills.get(values.dtype.kind, fills["f"])))
    generator = np.random.default_rng(rng.getrandbits(32))
    density = rng.choice([0, 0.05, 0.2, 0.2, 0.5, 0.5, 1])
    if large and values.size > 10_000:
        density = draw_density(rng, shape)
    kept = generator.random(shape) < density
    coords = generator.permutation(np.argwhere(kept)).T
    format = draw_format(rng, len(shape), not plain, large)
    build = rf.from_coords if rng.random() < 0.15 or large else packed
    tensor = build(coords, values[tuple(coords)], shape, format, fill_value=fill)
    stored = check_structure(tensor)
    assert stored[kept].all()
    return tensor, np.where(kept, values, fill).astype(values.dtype), fill, stored


def draw_density(rng, shape):
    """Of a large operand. It may have hubs: a few rows with most of the entries."""
    density = rng.choice([0.0005, 0.003, 0.003, 0.02, 0.02, 0.1, 0.1, 0.4, 1])
    if rng.random() < 0.7:
        return density
    weights = np.random.default_rng(rng.getrandbits(32)).pareto(1, shape[0])
    return density * weights.reshape(-1, *[1] * (len(shape) - 1))


def draw_twin(rng, tensor, dtype, plain, large=False):
    """As `draw_operand`, but with the pattern of `tensor`."""
    coords, _ = tensor.to_coords()
    values = draw_values(rng, coords.shape[1], dtype, not plain and rng.random() < 0.15)
    fill = values.dtype.type(not plain and rng.random() < 0.2)
    build = rf.from_coords if large else packed
    twin = build(coords, values, tensor.shape, tensor.format, fill_value=fill)
    dense, stored = densified(twin)
    return twin, dense, fill, stored


def packed(coords, values, shape, format, fill_value):
    """As `from_coords`, but with the buffers built here, which is quicker than compiling."""
    levels = format.levels

    def key(point):
        return tuple(point[l.dim] // (l.divisor or 1) % (l.modulus or 2**62) for l in levels)

    nodes = [sorted(zip(map(key, coords.T.tolist()), range(len(values)), strict=True))]
    buffers = []
    for n, level in enumerate(levels):
        if level.kind.continues:
            buffers.append([node[0][0][n] for node in nodes])
            continue
        stop = next(m for m in range(n + 1, 99) if m == len(levels) or not levels[m].kind.continues)
        below = [
            {at: list(run) for at, run in itertools.groupby(node, lambda e, n=n, m=stop: e[0][n:m])}
            for node in nodes
        ]
        if level.kind.has_positions:
            edges = np.cumsum([0, *map(len, below)])
            buffers.append(edges if level.kind.name == "compressed" else np.repeat(edges, 2)[1:-1])
        else:
            below = [{(c,): runs.get((c,), []) for c in range(level.size(shape))} for runs in below]
        if level.kind.has_coordinates:
            buffers.append([at[0] for runs in below for at in runs])
        nodes = [run for runs in below for run in runs.values()]
    stored = np.array([values[node[0][1]] if node else fill_value for node in nodes], values.dtype)
    buffers = [np.array(buffer, np.int32) for buffer in buffers]
    return rf.from_buffers(format, shape, buffers, stored, fill_value=fill_value)


def check_structure(tensor, dense=None):
    """Gives the mask of stored elements, and writes their values into `dense`."""
    levels = tensor.format.levels
    # For each position: a number for its coordinates so far, and its place along each dimension.
    node, point = np.zeros(1, int), np.zeros((tensor.ndim, 1), int)
    for n, level in enumerate(levels):
        size = level.size(tensor.shape)
        if level.kind.name in ("dense", "batch"):
            lengths, coordinates = size, np.tile(np.arange(size), len(node))
        else:
            lengths, coordinates = _lengths(tensor, n), tensor.coordinates(n).astype(int)
        assert np.shape(lengths) in ((), node.shape), "bad positions"
        parents = np.repeat(np.arange(len(node)), lengths)
        assert len(parents) == len(coordinates), "bad positions"
        assert ((coordinates >= 0) & (coordinates < size)).all(), "bad coordinates"
        siblings, steps = np.diff(node[parents], prepend=-1) == 0, np.diff(coordinates, prepend=0)
        repeats = n + 1 < len(levels) and levels[n + 1].kind.continues
        assert (steps[siblings] >= (not repeats)).all(), "unsorted or repeated coordinates"
        node, point = np.cumsum(~siblings | (steps != 0)), point[:, parents]
        point[level.dim] += coordinates * (level.divisor or 1)
    assert len(node) == len(tensor.values) == tensor.nnz
    inside = (tensor.shape > point.T).all(1)  # a block may overhang the edge
    # Padding holds the fill value or a reduction's identity, and never what the memory held before.
    known = tensor.fill_value, 0, 1, dtypes.lowest(tensor.dtype), dtypes.highest(tensor.dtype)
    padding = tensor.values[~inside]
    assert np.any([padding != padding, *(padding == k for k in known)], 0).all(), "bad padding"
    places, stored = np.zeros(inside.sum(), int), np.zeros(tensor.shape, bool)
    for along, side in zip(point, tensor.shape, strict=True):
        places = places * side + along[inside]
    stored.flat[places] = True
    if dense is not None:
        dense.flat[places] = tensor.values[inside]
    return stored


def _lengths(tensor, n):
    """Of the segments of a level that stores coordinates."""
    kind = tensor.format.levels[n].kind
    if not kind.has_positions:
        return kind.fanout
    edges = tensor.positions(n).astype(int)
    loose = kind.name == "loose_compressed"
    starts, stops = (edges[::2], edges[1::2]) if loose else (edges[:-1], edges[1:])
    assert np.array_equal(np.append(0, stops)[:-1], starts), "bad positions"
    return stops - starts


def densified(result):
    """The dense values and the stored mask of a kernel's result, read straight from its buffers."""
    if not isinstance(result, rf.Tensor):
        return np.asarray(result), np.ones(np.shape(result), bool)
    dense = np.full(result.shape, result.fill_value, result.dtype)
    return dense, check_structure(result, dense)
