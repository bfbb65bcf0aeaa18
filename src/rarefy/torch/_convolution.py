"""Convolution and its transpose, with gradients."""

from __future__ import annotations

from typing import Any

from rarefy.formats.format import Spelling
from rarefy.nn._convolution import checked_window
from rarefy.nn._transposed import transposed_window
from rarefy.nn._windows import Numbers, Window
from rarefy.torch._images import as_image, as_points, as_result, as_weights, shape_of
from rarefy.torch._kernels import compute
from rarefy.torch._operands import densified
from rarefy.torch._points import Points
from rarefy.torch._products import product
from rarefy.torch._tracing import untraced


def conv(
    x: Any,
    w: Any,
    *,
    stride: Numbers = 1,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    groups: int = 1,
    submanifold: bool = False,
    format: Spelling | None = None,
) -> Any:
    """`rarefy.nn.conv` for `Points` or a PyTorch tensor, with gradients."""
    x, w = as_image(x), as_weights(w)
    window = checked_window(
        shape_of(x), tuple(w.shape), stride, padding, dilation, groups, submanifold
    )
    if (points := as_points(x)) is None:
        return as_result(_dense_conv(x, w, window, groups), x, format)
    return as_result(_sparse_conv(points, w, window, groups, submanifold), x, format)


def conv_transpose(
    x: Any,
    w: Any,
    *,
    stride: Numbers = 1,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    sites: Any = None,
    format: Spelling | None = None,
) -> Any:
    """`rarefy.nn.conv_transpose` for `Points` or a PyTorch tensor, with gradients.

    With `sites`, the result has the spatial shape and the sites of that `Points` or tensor.
    """
    x, w = as_image(x), as_weights(w)
    sites = None if sites is None else as_image(sites, "sites")
    onto = None if sites is None else shape_of(sites)
    window = transposed_window(shape_of(x), tuple(w.shape), stride, padding, dilation, onto)
    targets = None if sites is None else as_points(sites)
    if (points := as_points(x, every_site=targets is not None)) is None:
        return as_result(_dense_transpose(x, w, window), x, format)
    if sites is not None and targets is None:
        targets = as_points(sites, every_site=True)
    return as_result(_sparse_transpose(points, w, window, targets), x, format)


def _dense_conv(x: Any, w: Any, window: Window, groups: int) -> Any:
    reads = ",".join([str(side.subscript) for side in window.sides])
    sites, taps = ",".join(window.sites), ",".join(window.taps)
    if groups == 1:
        source = f"y[n,{sites},f] = x[n,{reads},c] * w[{taps},c,f]"
        return compute(source, sizes=window.sizes, format="dense", x=x, w=w)
    source = f"y[n,{sites},g,f] = x[n,{reads},g,c] * w[{taps},c,g,f]"
    x, w = _split(x, groups), _split(densified(w), groups)
    return compute(source, sizes=window.sizes, format="dense", x=x, w=w).flatten(-2)


def _dense_transpose(x: Any, w: Any, window: Window) -> Any:
    writes = ",".join([str(side.subscript) for side in window.sides])
    source = f"y[n,{writes},f] = x[n,{','.join(window.sites)},c] * w[{','.join(window.taps)},c,f]"
    shape = x.shape[0], *[side.length for side in window.sides], w.shape[-1]
    return compute(source, sizes={"y": shape}, format="dense", x=x, w=w)


@untraced
def _sparse_conv(x: Points, w: Any, window: Window, groups: int, submanifold: bool) -> Points:
    if submanifold:
        sites, pairs = x._sites, x._sites.neighbours(window.sides)
    else:
        shape = x.shape[0], *(side.outputs for side in window.sides)
        sites, pairs = x._sites.windowed(window.sides, shape)
    return Points._at(sites, product(pairs, x.features, w, groups))


@untraced
def _sparse_transpose(x: Points, w: Any, window: Window, targets: Points | None) -> Points:
    if targets is None:
        shape = x.shape[0], *(side.length for side in window.sides)
        sites, pairs = x._sites.spread(window.sides, shape)
    else:
        sites, pairs = targets._sites, x._sites.spread_onto(targets._sites, window.sides)
    return Points._at(sites, product(pairs, x.features, w, 1))


def _split(tensor: Any, groups: int) -> Any:
    return tensor.unflatten(-1, (groups, tensor.shape[-1] // groups))
