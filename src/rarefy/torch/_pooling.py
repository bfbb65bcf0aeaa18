"""Pooling and softmax, with gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rarefy.array.axes import one_axis, some_axes
from rarefy.array.methods import Axes
from rarefy.base.errors import KindError
from rarefy.formats.format import Spelling
from rarefy.nn._windows import Numbers, Side, Window, window_over
from rarefy.torch._images import as_image, as_points, as_result, listed, shape_of
from rarefy.torch._kernels import compute
from rarefy.torch._operands import torch
from rarefy.torch._points import Points
from rarefy.torch._sites import distinct
from rarefy.torch._tracing import untraced


def _pooling(kind: str, summary: str) -> Callable[..., Any]:
    def pool(
        x: Any,
        window: Numbers,
        *,
        stride: Numbers | None = None,
        padding: Numbers = 0,
        dilation: Numbers = 1,
        stored_only: bool = False,
        format: Spelling | None = None,
    ) -> Any:
        x = as_image(x)
        steps = window if stride is None else stride
        geometry = window_over(shape_of(x), window, steps, padding, dilation)
        if isinstance(x, Points) or x.layout is not torch.strided:
            return as_result(_sparse_pool(kind, x, geometry, stored_only), x, format)
        return as_result(_dense_pool(kind, x, geometry, stored_only), x, format)

    pool.__name__ = pool.__qualname__ = f"{kind}_pool"
    pool.__doc__ = f"The {summary} of each window, as `rarefy.nn.{kind}_pool` but with gradients."
    return pool


sum_pool, avg_pool = _pooling("sum", "sum"), _pooling("avg", "mean")
max_pool, min_pool = _pooling("max", "maximum"), _pooling("min", "minimum")


def _reduction(kind: str, dtype: Any, there: str, element: str, indices: str) -> str:
    if kind == "avg" and dtype in (torch.float16, torch.bfloat16):
        element = f"float32({element})"  # the total may overflow where the mean does not
    if kind in ("sum", "avg"):
        return f"sum(where({there}, {element}, 0), {indices})"
    if dtype.is_floating_point:
        beaten = "-inf" if kind == "max" else "inf"
    else:
        bounds = (0, 1) if dtype is torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        beaten = f"{str(dtype).removeprefix('torch.')}({bounds[kind == 'min']})"
    return f"{kind}(where({there}, {element}, {beaten}), {indices})"


def _mean(total: Any, count: Any, dtype: Any) -> Any:
    if dtype.is_floating_point or dtype.is_complex:
        return (total / count).to(dtype)
    return total.to(torch.get_default_dtype()) / count  # PyTorch cannot promote a uint64


def _changeable(kind: str, y: Any) -> Any:
    """The gradient of an extreme reads it, so an activation in place must get a copy."""
    return y.clone() if kind != "sum" and y.requires_grad else y


def _dense_pool(kind: str, x: Any, window: Window, stored_only: bool) -> Any:
    element = f"x[n,{','.join([str(side.subscript) for side in window.sides])},c]"
    body = _reduction(kind, x.dtype, f"stored({element})", element, ",".join(window.taps))
    source = f"y[n,{','.join(window.sites)},c] = {body}"
    y = compute(source, sizes=window.sizes, format="dense", x=x)
    if not stored_only or not window.padded:
        return _mean(y, window.volume, x.dtype) if kind == "avg" else _changeable(kind, y)
    grid = np.ix_(*(np.arange(side.outputs) for side in window.sides))
    counts = torch.from_numpy(_taps_inside(window.sides, grid))[..., None]
    return torch.where(counts > 0, _mean(y, counts.clamp(1), x.dtype) if kind == "avg" else y, 0)


@untraced
def _sparse_pool(kind: str, x: Any, window: Window, stored_only: bool) -> Any:
    if isinstance(x, Points) or x.dense_dim():
        points = as_points(x)
        assert points is not None
        return _pool_points(kind, points, window, stored_only)
    # Each channel has its own entries, so it is pooled as an image of its own.
    (coords, values), (batch, *spatial, channels) = listed(x, x.ndim), x.shape
    images = coords[:, :1] * channels + coords[:, -1:]
    apart = torch.cat([images, coords[:, 1:-1]], 1), values[:, None], (batch * channels, *spatial)
    y = _pool_points(kind, Points(*apart), window, stored_only)
    images, *sites = y.coords.T
    return torch.sparse_coo_tensor(
        torch.stack([images // channels, *sites, images % channels]),
        y.features[:, 0],
        (batch, *y.shape[1:], channels),
        check_invariants=False,
    ).coalesce()


def _pool_points(kind: str, x: Points, window: Window, stored_only: bool) -> Points:
    shape = x.shape[0], *(side.outputs for side in window.sides)
    sites, pairs = x._sites.windowed(window.sides, shape)
    body = _reduction(kind, x.features.dtype, "stored(reads[o,i])", "x[i,c]", "i")
    if len(sites) or kind in ("sum", "avg"):
        y = compute(f"y[o,c] = {body}", format="dense", reads=pairs.matrix, x=x.features)
    else:  # a maximum over no input is refused
        y = x.features[:0]
    counts = np.diff(pairs.matrix.positions(1))[:, None]
    if kind == "avg":
        count = torch.from_numpy(counts) if stored_only else float(window.volume)
        y = _mean(y, count, x.features.dtype)
    elif kind != "sum" and not stored_only:
        has_gap = counts < _taps_inside(window.sides, sites.coords[1:])[:, None]
        y = y.masked_fill(torch.from_numpy(has_gap) & (y < 0 if kind == "max" else y > 0), 0)
    else:
        y = _changeable(kind, y)
    return Points._at(sites, y)


def _taps_inside(sides: tuple[Side, ...], sites: Any) -> Any:
    """How many of each site's taps are not padding. It is a float, since it may be huge."""
    counts = []
    for side, site in zip(sides, sites, strict=True):
        start = site * side.stride - side.padding
        before, upto = -(start // side.dilation), -((start - side.length) // side.dilation)
        counts.append((np.minimum(upto, side.window) - np.maximum(before, 0)).clip(0))
    return math.prod(count.astype(np.float32) for count in counts)


def softmax(x: Any, axis: Axes = -1) -> Any:
    """The softmax of the stored entries along `axis`, as `rarefy.nn.softmax` but with gradients.

    The axes of `Points` are (batch, *spatial, channels).
    """
    x = as_image(x)
    values, rank = x.features if isinstance(x, Points) else x, len(shape_of(x))
    if values.is_complex():
        raise KindError(f"softmax is not defined for {values.dtype}")
    # torch.compile can follow the first of these.
    axes = (one_axis(axis, rank),) if type(axis) is int else some_axes(axis, rank)
    if isinstance(x, Points):
        return x.with_features(_softmax_of_sites(x, axes))
    indices = [f"d{dim}" for dim in range(rank)]
    kept = [index for dim, index in enumerate(indices) if dim not in axes]
    return compute(_softmax(indices, kept, [indices[dim] for dim in axes]), x=x)


@untraced
def _softmax_of_sites(x: Points, axes: tuple[int, ...]) -> Any:
    sites, kept = x._sites, [dim for dim in range(len(x.shape)) if dim not in axes]
    channel = [] if len(x.shape) in axes else ["c"]
    if len(kept) == len(x.shape):
        return softmax(x.features, () if channel else 1)

    def grouped() -> tuple[int, Any]:
        rows = sites.coords[kept] if kept else np.zeros((1, len(sites)), np.int64)
        found, places = distinct(rows, tuple(x.shape[dim] for dim in kept) or (1,))
        return len(found), np.arange(len(sites)) if places is None else places

    count, groups = sites.remembered(("groups", *kept), grouped)
    source = _softmax(["i", "c"], ["groups[i]", *channel], ["i"] if channel else ["i", "c"])
    sizes = dict.fromkeys(("top", "total"), (count, x.features.shape[1])[: 1 + len(channel)])
    return compute(source, sizes=sizes, format="dense", x=x.features, groups=groups)


def _softmax(indices: list[str], kept: list[str], reduced: list[str]) -> str:
    """Any number near the greatest entry keeps `exp` finite, and `floor` spares it a gradient."""
    every, rest = (f"[{','.join(names)}]" if names else "" for names in (indices, kept))
    over = "".join([f", {index}" for index in reduced])
    greatest, total = ("max", "sum") if reduced else ("", "")
    return (
        f"top{rest} = {greatest}(where(stored(x{every}), x{every}, -inf){over});"
        f"e{every} = where(stored(x{every}), exp(x{every} - floor(top{rest})), 0);"
        f"total{rest} = {total}(e{every}{over});"
        f"y{every} = where(stored(x{every}), e{every} / total{rest}, 0)"
    )
