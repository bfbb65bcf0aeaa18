"""Convolution."""

from __future__ import annotations

from typing import Any, NamedTuple

from rarefy.base.errors import InvalidError
from rarefy.compiler.algebra import syntax
from rarefy.compiler.algebra.affine import Affine
from rarefy.compiler.algebra.syntax import Node, Reduction, Statement, apply, ref
from rarefy.core.construct import asarray
from rarefy.core.interop.gradients import warn_if_learned
from rarefy.core.kernels import build
from rarefy.core.tensor import Tensor
from rarefy.formats.format import Spelling, at_rank, from_levels, is_dense
from rarefy.nn._windows import Numbers, Window, each_side, spatial_rank, window_over


class Convolution(NamedTuple):
    """With groups, the result has the group and the channel within it as two dimensions."""

    program: syntax.Program
    sizes: dict[str, int]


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
    """Slide `w`, of shape (*window, in / groups, out), over `x`, of shape (batch, *spatial, in).

    With `submanifold`, the window is centred and outputs are computed only at the sites where
    `x` has entries.
    """
    warn_if_learned("conv", x, w)
    x, w = asarray(x), asarray(w)
    program, sizes = convolution(x, w.shape, stride, padding, dilation, groups, submanifold)
    if groups == 1:
        return build(program, format=format)(sizes, x=x, w=w)
    result = build(program)(sizes, x=x, w=w)
    if isinstance(result, Tensor):
        result = _merge_groups(result)
    else:
        result = result.reshape(*result.shape[:-2], w.shape[-1])
    if format is None:
        return result
    converted = asarray(result, format)
    return converted.to_numpy() if is_dense(at_rank(format, x.ndim)) else converted


def convolution(
    x: Tensor,
    filter_shape: tuple[int, ...],
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    groups: int,
    submanifold: bool,
) -> Convolution:
    window = checked_window(x.shape, filter_shape, stride, padding, dilation, groups, submanifold)
    inputs, outputs = filter_shape[-2:]
    grouped, sizes = ("g",) * (groups > 1), window.sizes
    channel, feature = Affine.of("c"), Affine.of("f")
    if grouped:
        channel, feature = (
            channel + Affine.of("g") * inputs,
            feature + Affine.of("g") * (outputs // groups),
        )
        sizes |= {"g": groups, "c": inputs, "f": outputs // groups}
    product = apply(
        "multiply",
        window.read_zero_padded(channel, x.fill_value),
        ref("w", *window.taps, "c", feature),
    )
    body: Node = Reduction("einsum", (*window.taps, "c"), product)
    if submanifold:
        body = syntax.Sampled(stored_sites("x", x, window.sites), body)
    return Convolution((Statement("y", ("n", *window.sites, *grouped, "f"), body),), sizes)


def checked_window(
    shape: tuple[int, ...],
    filter_shape: tuple[int, ...],
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    groups: int,
    submanifold: bool,
) -> Window:
    rank = spatial_rank(shape)
    if len(filter_shape) != rank + 2:
        raise InvalidError(
            f"w is (*window, in, out) with {rank} spatial dimensions, as x has, not {filter_shape}"
        )
    *taps, inputs, outputs = filter_shape
    (groups,) = each_side(groups, 1, "groups", 1)
    if inputs * groups != shape[-1] or outputs % groups:
        raise InvalidError(
            f"x has {shape[-1]} channels, but w takes {inputs} and gives {outputs}"
            + f" in each of {groups} groups, which must divide what it gives" * (groups > 1)
        )
    if submanifold:
        padding = _centring(
            taps,
            each_side(stride, rank, "stride", 1),
            each_side(padding, rank, "padding", 0),
            each_side(dilation, rank, "dilation", 1),
        )
    return window_over(shape, taps, stride, padding, dilation)


def _centring(
    taps: list[int], stride: tuple[int, ...], padding: tuple[int, ...], dilation: tuple[int, ...]
) -> tuple[int, ...]:
    spans = [step * (length - 1) for length, step in zip(taps, dilation, strict=True)]
    centred = tuple(span // 2 for span in spans)
    if any(span % 2 for span in spans) or max(stride) > 1 or (any(padding) and padding != centred):
        raise InvalidError(
            f"a submanifold convolution needs a window with a centre, stride 1, and padding 0 "
            f"or {centred}; this has window {tuple(taps)}, stride {stride} and padding {padding}"
        )
    return centred


def stored_sites(name: str, x: Tensor, sites: tuple[str, ...]) -> Node:
    """An expression with an entry wherever the operand has any channel."""
    last = x.format.levels[-1]
    if last.kind.full and last.dim == x.ndim - 1 and not last.block and x.shape[-1]:
        return ref(name, "n", *sites, 0)  # a site that has one channel has them all
    return Reduction("any", ("any",), syntax.Stored(ref(name, "n", *sites, "any")))


def _merge_groups(split: Tensor) -> Tensor:
    """The same buffers, with the last two dimensions seen as one that is stored in blocks."""
    *sites, groups, each = split.shape
    *outer, high, low = split.format.levels
    storage = split._storage._replace(shape=(*sites, groups * each))
    if (high.kind.full and low.kind.full) or not each:
        return Tensor._wrap(
            storage._replace(format=from_levels((*outer, high)), levels=storage.levels[:-1])
        )
    blocked = from_levels(
        (*outer, high._replace(divisor=each), low._replace(dim=high.dim, modulus=each))
    )
    return Tensor._wrap(storage._replace(format=blocked)).asformat("csf")
