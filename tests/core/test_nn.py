"""Convolution and pooling against PyTorch's dense operators."""

import random

import numpy as np
import pytest

import rarefy as rf
from core.support import close, dense, entries, refused, same, sample, tensor


@pytest.fixture(scope="module")
def reference():
    """Calls one of PyTorch's operators on arrays whose channels come last."""
    torch = pytest.importorskip("torch")

    def call(name, x, *args, **options):
        if name == "conv":
            args = (torch.from_numpy(np.moveaxis(args[0], (-1, -2), (0, 1)).copy()),)
        if name == "conv_transpose":
            args = (torch.from_numpy(np.moveaxis(args[0], (-2, -1), (0, 1)).copy()),)
        operator = getattr(torch.nn.functional, f"{name}{x.ndim - 2}d")
        result = operator(torch.from_numpy(np.moveaxis(x, -1, 1).copy()), *args, **options)
        return np.moveaxis(result.numpy(), 1, -1)

    return call


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rank = 1 + seed % 3
        sites = ("dense", *["compressed"] * self.rank, "dense")
        self.formats = ["csf", "coo", "dense", sites, ("compressed", *sites[1:])]

    def each(self, *choices):
        return tuple(self.choice(choices) for _ in range(self.rank))

    def image(self, channels):
        x = sample((self.choice([1, 2]), *self.each(5, 6, 8), channels), self.getrandbits(32), 0.7)
        return x * (sample((*x.shape[:-1], 1), self.getrandbits(32), 0.4) != 0)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4])
def test_conv_transpose(seed, reference):
    draw = Draw(seed)
    x = draw.image(inputs := draw.choice([1, 3]))
    w = sample((*draw.each(1, 2, 3), inputs, draw.choice([1, 2, 9])), seed, 1)
    options = {
        "stride": draw.each(1, 2, 3),
        "padding": draw.each(0, 1),
        "dilation": draw.each(1, 2),
    }
    stored, wanted = (
        rf.asarray(x, draw.choice(draw.formats)),
        reference("conv_transpose", x, w, **options),
    )
    if seed % 2:
        return same(rf.nn.conv_transpose(stored, w, **options), wanted)
    # The sites reach one further than the windows do.
    wanted = reference(
        "conv_transpose", np.pad(x, [(0, 0), *[(0, 1)] * draw.rank, (0, 0)]), w, **options
    )
    sites = sample((*wanted.shape[:-1], 1), seed) != 0
    result = rf.nn.conv_transpose(stored, w, sites=rf.asarray(sites, draw.formats[3]), **options)
    assert result.nnz == sites.sum() * w.shape[-1]
    return same(result, wanted * sites)


@pytest.mark.parametrize("seed", range(18))
def test_conv(seed, reference):
    draw = Draw(seed)
    groups, inputs, outputs = draw.choice([1, 1, 2, 3]), draw.choice([1, 3]), draw.choice([1, 2, 9])
    x, w = (
        draw.image(groups * inputs),
        sample((*draw.each(1, 2, 3), inputs, groups * outputs), seed),
    )
    options = {"stride": draw.each(1, 2, 3), "padding": draw.each(0, 1, 2), "groups": groups}
    options["dilation"] = draw.each(1, 2)
    format = draw.choice([None, *draw.formats])
    operands = tensor(x, draw.choice(draw.formats)), tensor(w, draw.choice(["dense", "csf"]))
    y = rf.nn.conv(*operands, format=format, **options)
    assert format is None or rf.asarray(y).format == rf.Format(format)
    same(y, reference("conv", x, w, **options))


@pytest.mark.parametrize("seed", range(6))
def test_submanifold_conv(seed, reference):
    draw = Draw(seed)
    groups, window, dilation = 1 + seed // 4, draw.each(1, 3, 3), draw.each(1, 2)
    x, w = draw.image(2 * groups), sample((*window, 2, 4), seed, 1)
    X = tensor(x, draw.formats[[3, 0, 4, 1][seed % 4]])
    y = rf.nn.conv(X, w, dilation=dilation, groups=groups, submanifold=True)
    full = reference("conv", x, w, padding="same", dilation=dilation, groups=groups)
    same(y, full * x.any(-1, keepdims=True))
    assert y.nnz == 4 * x.any(-1).sum()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ["max", "min"])
def test_extreme_pools(name, seed, reference):
    draw, sign = Draw(seed + 6 * (name == "min")), 1 if name == "max" else -1
    x, window = draw.image(2) - sign * (seed % 2), draw.each(2, 3)
    options = {"padding": draw.each(0, 1), "dilation": draw.each(1, 2)}
    options["stride"] = draw.choice([None, draw.each(1, 2)])
    X = tensor(x, draw.choice(draw.formats), fill_value=-sign * (seed % 2))
    y = getattr(rf.nn, f"{name}_pool")(X, window, format=draw.choice(draw.formats), **options)
    same(y, sign * reference("max_pool", sign * x, window, **options))


@pytest.mark.parametrize("seed", range(5))
def test_sum_and_average_pools(seed, reference):
    draw = Draw(seed)
    x, window = draw.image(3) + seed % 2, draw.each(2, 3)
    X = tensor(x, draw.formats[seed], fill_value=seed % 2)
    options = {"stride": draw.each(1, 2), "padding": draw.each(0, 1, 1)}
    wanted = reference("avg_pool", x, window, **options)
    close(rf.nn.avg_pool(X, window, **options), wanted)
    close(rf.nn.sum_pool(X, window, **options), wanted * np.prod(window))


def test_pools_of_the_stored_entries_alone(reference):
    x = sample((1, 7, 8, 2), density=0.15)
    X, options = tensor(x, "csf"), {"stride": 2, "padding": 1}
    total, count = (9 * reference("avg_pool", v, 3, **options) for v in (x, 1.0 * (x != 0)))
    wanted = {"sum": total, "avg": total / np.maximum(count, 1)}
    for name, sign in (("max", 1), ("min", -1)):
        wanted[name] = sign * reference("max_pool", np.where(x, sign * x, -np.inf), 3, **options)
    for name, values in wanted.items():
        y = getattr(rf.nn, f"{name}_pool")(X, 3, stored_only=True, **options)
        close(y, np.where(count, values, 0))
        assert y.nnz == np.count_nonzero(count)


def test_gaps_count_in_a_maximum_but_padding_does_not():
    x = tensor([[[-1], [-2], [0], [-4]]], "csf")
    assert dense(rf.nn.max_pool(x, 2, padding=1)).ravel().tolist() == [-1, 0, -4]
    assert entries(rf.nn.max_pool(x, 2, stored_only=True)) == [((0, 0, 0), -1), ((0, 1, 0), -4)]


def test_padding_is_zero_whatever_the_fill():
    x = tensor([[[5], [2], [5]]], "csf", fill_value=5)
    same(rf.nn.conv(x, np.ones((3, 1, 1)), padding=np.array(1)), [[[7], [12], [7]]])


@pytest.mark.parametrize(
    ("filter_shape", "options", "words"),
    [
        ((7, 3, 4, 2), {}, ["7", "5"]),
        ((3, 3, 4, 2), {"dilation": 3}, ["7", "5"]),
        ((3, 3, 4, 2), {"stride": 0}, ["stride is 0"]),
        ((3, 3, 4, 2), {"padding": -1}, ["padding is -1"]),
        ((3, 3, 4, 2), {"padding": 2**70}, ["padding", "2**62"]),
        ((3, 3, 4, 2), {"stride": (1, 1, 1)}, ["3 numbers", "2 spatial"]),
        ((3, 3, 3, 2), {}, ["4 channels", "takes 3"]),
        ((3, 3, 2, 3), {"groups": 2}, ["gives 3", "2 groups"]),
        ((3, 4, 2), {}, ["(3, 4, 2)"]),
        ((2, 2, 4, 2), {"submanifold": True}, ["centre", "(2, 2)"]),
    ],
)
def test_mistakes_name_the_numbers(filter_shape, options, words):
    with refused(ValueError, *words):
        rf.nn.conv(np.ones((1, 5, 6, 4)), np.ones(filter_shape), **options)


def test_mistakes_in_pooling():
    with refused(ValueError, "6", "5"):
        rf.nn.max_pool(np.ones((1, 5, 1)), 6)
    with refused(ValueError, "(5, 5)"):
        rf.nn.sum_pool(np.ones((5, 5)), 2)
    with refused(TypeError, "1.5"):
        rf.nn.avg_pool(np.ones((1, 5, 1)), 1.5)


@pytest.mark.parametrize("stored_only", [False, True])
@pytest.mark.parametrize("format", ["dense", "coo"])
def test_an_average_whose_total_overflows_float16(format, stored_only):
    x = rf.asarray(np.full((1, 70_000, 1), 20, np.float16), format)
    y = rf.nn.avg_pool(x, 70_000, stored_only=stored_only)
    assert (y.dtype, dense(y).item()) == (np.float16, 20)
