"""Pooling."""

from __future__ import annotations

from typing import Any

from rarefy.base import dtypes
from rarefy.compiler.algebra.syntax import (
    Keep,
    Literal,
    Node,
    Reduction,
    Statement,
    Stored,
    apply,
    ref,
)
from rarefy.core.construct import asarray
from rarefy.core.interop.gradients import warn_if_learned
from rarefy.core.kernels import Kernel, build
from rarefy.formats.format import Spelling, is_dense
from rarefy.nn._windows import Numbers, Window, window_over


def sum_pool(
    x: Any,
    window: Numbers,
    *,
    stride: Numbers | None = None,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    stored_only: bool = False,
    format: Spelling | None = None,
) -> Any:
    """The sum of each window of `x`, of shape (batch, *spatial, channels).

    The stride defaults to the window. With `stored_only`, gaps take no part, and a window with
    no entry is a gap.
    """
    return _pool("sum", x, window, stride, padding, dilation, stored_only, format)


def avg_pool(
    x: Any,
    window: Numbers,
    *,
    stride: Numbers | None = None,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    stored_only: bool = False,
    format: Spelling | None = None,
) -> Any:
    """The mean of each window, in which padding counts as 0. Arguments are as for `sum_pool`."""
    return _pool("avg", x, window, stride, padding, dilation, stored_only, format)


def max_pool(
    x: Any,
    window: Numbers,
    *,
    stride: Numbers | None = None,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    stored_only: bool = False,
    format: Spelling | None = None,
) -> Any:
    """The maximum of each window, in which padding takes no part. Arguments as for `sum_pool`."""
    return _pool("max", x, window, stride, padding, dilation, stored_only, format)


def min_pool(
    x: Any,
    window: Numbers,
    *,
    stride: Numbers | None = None,
    padding: Numbers = 0,
    dilation: Numbers = 1,
    stored_only: bool = False,
    format: Spelling | None = None,
) -> Any:
    """The minimum of each window, in which padding takes no part. Arguments as for `sum_pool`."""
    return _pool("min", x, window, stride, padding, dilation, stored_only, format)


def _pool(
    kind: str,
    x: Any,
    extent: Numbers,
    stride: Numbers | None,
    padding: Numbers,
    dilation: Numbers,
    stored_only: bool,
    format: Spelling | None,
) -> Any:
    warn_if_learned(f"{kind}_pool", x)
    tensor = asarray(x)
    window = window_over(
        tensor.shape, extent, extent if stride is None else stride, padding, dilation
    )
    fill = tensor.fill_value

    def pooled(body: Node, format: Spelling | None = None) -> Any:
        return _per_site(window, body, format)(window.sizes, x=tensor)

    if kind in ("sum", "avg"):
        return pooled(_total(kind, window, fill, stored_only), format)
    neutral = (dtypes.lowest if kind == "max" else dtypes.highest)(fill.dtype)
    over_entries = _over_entries(kind, window, dtypes.convert(neutral, fill.dtype))
    best = Keep(Literal(True), over_entries, Literal(fill))
    dense = is_dense(tensor.format)
    if stored_only or (dense and window.padded):
        return pooled(best, format)
    if dense:
        return pooled(Reduction(kind, window.taps, window.read("c")), format)
    # Three small kernels compile several times sooner than one that holds both reductions.
    finish = _per_site(window, _with_gaps(kind, window, fill), format)
    return finish(best=pooled(best), count=pooled(_count(window)))


def _per_site(window: Window, body: Node, format: Spelling | None) -> Kernel:
    return build((Statement("y", ("n", *window.sites, "c"), body),), format=format)


def _over_entries(function: str, window: Window, neutral: Any) -> Node:
    return Reduction(function, window.taps, _entry_or(window, neutral))


def _entry_or(window: Window, neutral: Any) -> Node:
    element = window.read("c")
    return apply("where", Stored(element), element, Literal(neutral))


def _count(window: Window) -> Node:
    return Reduction("sum", window.taps, Stored(window.read("c")))


def _total(kind: str, window: Window, fill: Any, stored_only: bool) -> Node:
    dtype, carried = fill.dtype, dtypes.accumulator(fill.dtype)
    term = _entry_or(window, dtype.type(0)) if stored_only else window.read_zero_padded("c", fill)
    widens = kind == "avg" and carried != dtype  # the total may overflow where the mean does not
    total: Node = Reduction("sum", window.taps, apply(carried.name, term) if widens else term)
    if kind == "avg":
        count = _count(window) if dtype.kind in "biu" else apply(carried.name, _count(window))
        total = apply("divide", total, count if stored_only else Literal(window.volume))
        total = apply(dtype.name, total) if widens else total
    if not stored_only or (fill == 0 and kind == "sum"):
        return total
    return Keep(Literal(True), total, Literal(fill))


def _with_gaps(kind: str, window: Window, fill: Any) -> Node:
    """A gap counts, but padding does not, though both read as the fill value."""
    best, count = (ref(name, "n", *window.sites, "c") for name in ("best", "count"))
    has_gap = apply("less", count, window.taps_inside())
    value = apply("where", has_gap, apply(f"{kind}imum", best, Literal(fill)), best)
    return Keep(Stored(best), value, Literal(fill))
