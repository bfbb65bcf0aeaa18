"""Transposed convolution: each site of the input spreads a window over the output."""

from __future__ import annotations

from functools import partial
from typing import Any

from rarefy.array.tracing import direct
from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra.syntax import IndexValue, Node, Sampled, Scatter, Statement, apply, ref
from rarefy.core.construct import asarray
from rarefy.core.interop.gradients import warn_if_learned
from rarefy.core.kernels import build
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling
from rarefy.nn._convolution import Convolution, stored_sites
from rarefy.nn._windows import Numbers, Side, Window, each_side, spatial_rank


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
    """Spread `x`, of shape (batch, *spatial, in), by `w`, of shape (*window, in, out).

    With `sites`, the result has that tensor's spatial shape, and entries only at its stored sites.
    """
    warn_if_learned("conv_transpose", x, w)
    options = partial(_conv_transpose, stride, padding, dilation, format)
    return direct(options, x, w, *[sites] * (sites is not None))


def _conv_transpose(
    stride: Numbers, padding: Numbers, dilation: Numbers, format: Spelling | None, *arrays: Any
) -> Any:
    operands = dict(zip(("x", "w", "sites"), map(asarray, arrays), strict=False))
    shapes = operands["x"].shape, operands["w"].shape
    program, sizes = transposed(*shapes, stride, padding, dilation, operands.get("sites"))
    return build(program, format=format)(sizes, **operands)


def transposed(
    shape: tuple[int, ...],
    filter_shape: tuple[int, ...],
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    sites: Tensor | None,
) -> Convolution:
    """`y[n, stride*i + dilation*p - padding, f] = x[n,i,c] * w[p,c,f]`."""
    onto = None if sites is None else sites.shape
    window = transposed_window(shape, filter_shape, stride, padding, dilation, onto)
    targets = tuple("uvw"[: len(window.sides)])
    places = tuple(IndexValue(side.subscript) for side in window.sides)
    product = apply("multiply", ref("x", "n", *window.sites, "c"), ref("w", *window.taps, "c", "f"))
    body: Node = Scatter("einsum", (*window.sites, *window.taps, "c"), targets, places, product)
    if sites is not None:
        body = Sampled(stored_sites("sites", sites, targets), body)
    sizes = {target: side.length for target, side in zip(targets, window.sides, strict=True)}
    return Convolution((Statement("y", ("n", *targets, "f"), body),), sizes)


def transposed_window(
    shape: tuple[int, ...],
    filter_shape: tuple[int, ...],
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    onto: tuple[int, ...] | None,
) -> Window:
    """The window of the convolution that leads back from the result, or from the shape `onto`."""
    rank = spatial_rank(shape)
    if len(filter_shape) != rank + 2:
        raise InvalidError(
            f"w is (*window, in, out) with {rank} spatial dimensions, as x has, not {filter_shape}"
        )
    if filter_shape[-2] != shape[-1]:
        raise InvalidError(f"x has {shape[-1]} channels, but w takes {filter_shape[-2]}")
    window = each_side(filter_shape[:rank], rank, "the window", 1)
    strides, steps = each_side(stride, rank, "stride", 1), each_side(dilation, rank, "dilation", 1)
    pads = each_side(padding, rank, "padding", 0)
    if onto is None:
        sides = tuple(
            (shape[1 + d] - 1) * strides[d] + (window[d] - 1) * steps[d] + 1 - 2 * pads[d]
            for d in range(rank)
        )
        if min(sides) < 1:
            raise InvalidError(f"the padding {pads} leaves a result of spatial shape {sides}")
    else:
        if len(onto) != len(shape) or onto[0] != shape[0]:
            raise InvalidError(
                f"sites is (batch, *spatial, channels) with the batch and the rank of x, "
                f"which has shape {shape}, not {onto}"
            )
        sides = onto[1:-1]
    return Window(tuple(map(Side, "ijk", "pqr", sides, window, strides, pads, steps)))
