"""Random formats and operands, and an independent check of a tensor's structure."""

import itertools

import ml_dtypes
import numpy as np

import rarefy as rf

COMMON = ["float64", "float64", "float32", "int32", "int64"]
DTYPES = [
    *COMMON,
    *("bool", "int8", "int16", "uint8", "uint16", "uint32", "uint64"),
    *("float16", ml_dtypes.bfloat16, "complex64", "complex128"),
]


def draw_format(rng, rank, exotic=True):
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
    widths = [None] * 6 + [32, 64] + [16] * exotic
    return rf.Format(
        f"({', '.join(names)}) -> ({spelled})",
        rng.choice(widths),
        rng.choice(widths + [8] * exotic),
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


def draw_operand(rng, shape, dtype, plain):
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
    if not plain and rng.random() < 0.3:
        fill = values.dtype.type(rng.choice(fills.get(values.dtype.kind, fills["f"])))
    generator = np.random.default_rng(rng.getrandbits(32))
    kept = generator.random(shape) < rng.choice([0, 0.05, 0.2, 0.2, 0.5, 0.5, 1])
    coords = generator.permutation(np.argwhere(kept)).T
    format = draw_format(rng, len(shape), not plain)
    build = rf.from_coords if rng.random() < 0.15 else packed
    tensor = build(coords, values[tuple(coords)], shape, format, fill_value=fill)
    stored = check_structure(tensor)
    assert stored[kept].all()
    return tensor, np.where(kept, values, fill).astype(values.dtype), fill, stored


def draw_twin(rng, tensor, dtype, plain):
    """As `draw_operand`, but with the pattern of `tensor`."""
    coords, _ = tensor.to_coords()
    values = draw_values(rng, coords.shape[1], dtype, not plain and rng.random() < 0.15)
    fill = values.dtype.type(not plain and rng.random() < 0.2)
    twin = packed(coords, values, tensor.shape, tensor.format, fill)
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
    nodes = [((), range(1))]  # the coordinates so far, and the positions that hold them
    levels, count = tensor.format.levels, 1
    for n, level in enumerate(levels):
        kind, size, below = level.kind.name, level.size(tensor.shape), []
        if kind in ("dense", "batch"):
            nodes = [
                ((*at, c), range(p[0] * size + c, p[0] * size + c + 1))
                for at, p in nodes
                for c in range(size)
            ]
            count *= size
            continue
        coordinates = tensor.coordinates(n).tolist()
        if kind in ("compressed", "loose_compressed"):
            edges = tensor.positions(n).tolist()
            starts, stops = (
                (edges[:-1], edges[1:]) if kind == "compressed" else (edges[::2], edges[1::2])
            )
            assert len(starts) == count and [0, *stops] == [*starts, len(coordinates)], (
                "bad positions"
            )
        else:
            starts, stops = (
                range(k * level.kind.fanout, (count + k) * level.kind.fanout, level.kind.fanout)
                for k in (0, 1)
            )
            assert len(coordinates) == count * level.kind.fanout
        repeats = n + 1 < len(levels) and levels[n + 1].kind.continues
        for at, parents in nodes:
            span = range(starts[parents[0]], stops[parents[-1]])
            runs = [(c, list(ps)) for c, ps in itertools.groupby(span, coordinates.__getitem__)]
            assert all(a[0] < b[0] for a, b in itertools.pairwise(runs)), "unsorted coordinates"
            assert all(0 <= c < size and (repeats or len(ps) == 1) for c, ps in runs), (
                "bad coordinates"
            )
            below += [((*at, c), range(ps[0], ps[-1] + 1)) for c, ps in runs]
        nodes, count = below, len(coordinates)
    assert count == len(tensor.values) == tensor.nnz
    stored = np.zeros(tensor.shape, bool)
    for at, (position,) in nodes:
        point = [0] * tensor.ndim
        for level, coordinate in zip(levels, at, strict=True):
            point[level.dim] += coordinate * (level.divisor or 1)
        if all(c < side for c, side in zip(point, tensor.shape, strict=True)):
            stored[tuple(point)] = True
            if dense is not None:
                dense[tuple(point)] = tensor.values[position]
    return stored


def densified(result):
    """The dense values and the stored mask of a kernel's result, read straight from its buffers."""
    if not isinstance(result, rf.Tensor):
        return np.asarray(result), np.ones(np.shape(result), bool)
    dense = np.full(result.shape, result.fill_value, result.dtype)
    return dense, check_structure(result, dense)
