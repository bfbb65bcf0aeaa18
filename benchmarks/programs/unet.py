"""Training steps of a point-cloud U-Net, each on another crop of a scan."""

import numpy as np
import torch

from . import data

LAYERS = {
    "a": (3, 4, 32),
    "b": (3, 32, 32),
    "down": (2, 32, 64),
    "c": (3, 64, 64),
    "up": (2, 64, 32),
    "d": (3, 64, 32),
}


def setup():
    rng, scan = np.random.default_rng(0), data.scan()
    sites = np.unique(np.array(scan.coords, np.int64).T, axis=0)
    torch.manual_seed(0)
    crops = []
    for count in rng.integers(12_000, 24_000, 30):
        start = rng.integers(len(sites) - count)
        crops.append((sites[start : start + count], torch.randn(count, 4)))
    weights = {
        n: (torch.randn(k, k, k, i, o) / (2 * i**0.5)).requires_grad_()
        for n, (k, i, o) in LAYERS.items()
    }
    return crops, tuple(side + side % 2 for side in scan.shape), weights


def gradient(outputs, weights):
    parts = [torch.autograd.grad(y.square().mean(), list(weights.values())) for y in outputs]
    return {name: sum(part[n] for part in parts) for n, name in enumerate(weights)}


def peer(crops, shape, w):
    """Gather, multiply and scatter, as spconv does. Its own backward pass needs a GPU."""

    def key(sites):
        return np.ravel_multi_index((sites + 1).T, np.add(shape, 2))

    def pairs(inputs, outputs, stride, window, padding):
        keys, found = key(inputs), []
        for tap in np.ndindex(window, window, window):
            wanted = key(stride * outputs + tap - padding)
            at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            there = np.flatnonzero(keys[at] == wanted)
            found.append((at[there], there))
        sources, targets = (
            torch.from_numpy(np.concatenate(side)) for side in zip(*found, strict=True)
        )
        return sources, targets, [len(there) for _, there in found]

    def conv(x, weight, sources, targets, counts, size):
        parts = [
            part @ tap
            for part, tap in zip(
                x.index_select(0, sources).split(counts), weight.flatten(0, 2), strict=True
            )
        ]
        return x.new_zeros(size, weight.shape[-1]).index_add_(0, targets, torch.cat(parts)).relu()

    def network(fine, x):
        coarse = (fine // 2)[np.unique(key(fine // 2), return_index=True)[1]]
        near, (below, above, counts) = pairs(fine, fine, 1, 3, 1), pairs(fine, coarse, 2, 2, 0)
        skip = conv(conv(x, w["a"], *near, len(fine)), w["b"], *near, len(fine))
        x = conv(skip, w["down"], below, above, counts, len(coarse))
        x = conv(x, w["c"], *pairs(coarse, coarse, 1, 3, 1), len(coarse))
        x = conv(x, w["up"], above, below, counts, len(fine))
        return conv(torch.cat([x, skip], 1), w["d"], *near, len(fine))

    return gradient((network(*crop) for crop in crops), w)


def rarefy(crops, shape, w):
    import rarefy as rf

    def relu(x):
        return x.with_features(x.features.relu())

    def conv(x, weight):
        return relu(rf.torch.conv(x, weight, submanifold=True))

    def network(sites, features):
        x = rf.torch.Points(
            torch.from_numpy(np.pad(sites, [(0, 0), (1, 0)])), features, (1, *shape)
        )
        skip = conv(conv(x, w["a"]), w["b"])
        x = conv(relu(rf.torch.conv(skip, w["down"], stride=2)), w["c"])
        x = relu(rf.torch.conv_transpose(x, w["up"], stride=2, sites=skip))
        return conv(x.with_features(torch.cat([x.features, skip.features], 1)), w["d"]).features

    return gradient((network(*crop) for crop in crops), w)
