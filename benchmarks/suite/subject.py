"""How rarefy runs each kernel, through its public interface alone. See `peers` for the form."""

import numpy as np
import scipy.sparse as sp

import rarefy as rf

from .workloads import WORKLOADS


def rarefy(kernel, o):
    workload = WORKLOADS[kernel]
    if kernel == "unsorted-to-csr":
        return lambda: rf.from_coords(**o, format="csr"), _plain
    if kernel == "subm3d":
        return _voxels(o)
    if kernel == "pool":
        image = rf.asarray(o["A"].tocoo().reshape((1, *o["A"].shape, 1)), "csf")
        return lambda: rf.nn.sum_pool(image, (2, 2), stride=1), _one_channel
    tensors = {
        name: rf.asarray(value, "csf" if value.ndim > 2 else None) if sp.issparse(value) else value
        for name, value in o.items()
    }
    if not workload.notation:
        return lambda: tensors["A"].asformat(workload.format), _plain
    compiled = rf.kernel(workload.notation, format=workload.format)
    return lambda: compiled(**tensors), _plain


def _voxels(o):
    count, channels = o["features"].shape
    sites = np.repeat(o["sites"], channels, axis=0).T
    coords = [np.zeros_like(sites[0]), *sites, np.tile(np.arange(channels), count)]
    levels = ("compressed",) * 4 + ("dense",)
    x = rf.from_coords(coords, o["features"].ravel(), (1, *o["shape"], channels), levels)
    return (
        lambda: rf.nn.conv(x, o["W"], padding=1, submanifold=True),
        lambda y: y.values.reshape(count, -1),
    )


def _plain(result):
    return result.to_scipy() if isinstance(result, rf.Tensor) else result


def _one_channel(image):
    coords, values = image.to_coords()
    return sp.coo_array((values, tuple(coords[1:3])), image.shape[1:3])
