"""Convolutions of `Points`, as modules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from rarefy.base.errors import InvalidError
from rarefy.nn._windows import Numbers, each_side
from rarefy.torch._convolution import conv, conv_transpose
from rarefy.torch._images import as_points
from rarefy.torch._operands import torch
from rarefy.torch._points import Points


class _Filter(torch.nn.Module):  # type: ignore[misc, name-defined]
    """A `weight` of shape (*window, in / groups, out) and a `bias`, drawn as PyTorch draws them."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        window: Numbers,
        rank: int | None,
        bias: bool,
        **options: Any,
    ) -> None:
        super().__init__()
        if rank is None:
            rank = len(window) if isinstance(window, Sequence) else 3
        if rank not in (1, 2, 3):
            raise InvalidError(f"a window has 1 to 3 spatial dimensions, not {rank}")
        counts = inputs, outputs, options.get("groups", 1)
        inputs, outputs, groups = each_side(counts, 3, "(in_channels, out_channels, groups)", 1)
        if inputs % groups or outputs % groups:
            raise InvalidError(f"{groups} groups do not divide {inputs} and {outputs} channels")
        shape = *each_side(window, rank, "kernel_size", 1), inputs // groups, outputs
        bound = math.prod(shape[:-1]) ** -0.5
        self.in_channels, self.out_channels, self.options = inputs, outputs, options
        self.weight = torch.nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        drawn = torch.nn.Parameter(torch.empty(outputs).uniform_(-bound, bound)) if bias else None
        self.register_parameter("bias", drawn)

    def _biased(self, y: Any) -> Any:
        if self.bias is None:
            return y
        if (points := as_points(y)) is None:
            return y + self.bias
        points = points.with_features(points.features + self.bias)
        return points if isinstance(y, Points) else points.to_sparse()

    def extra_repr(self) -> str:
        """The arguments, as `print` shows them."""
        numbers = self.in_channels, self.out_channels, tuple(self.weight.shape[:-2])
        options = self.options | {"bias": self.bias is not None}
        return ", ".join([*map(str, numbers), *(f"{k}={v}" for k, v in options.items())])


class Conv(_Filter):
    """`conv` with its own weights, and a bias that is added at the result's stored sites.

    `rank` is the number of spatial dimensions: 3, unless `kernel_size` lists another number.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Numbers,
        stride: Numbers = 1,
        padding: Numbers = 0,
        dilation: Numbers = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        submanifold: bool = False,
        rank: int | None = None,
    ) -> None:
        options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        super().__init__(
            in_channels, out_channels, kernel_size, rank, bias, **options, submanifold=submanifold
        )

    def forward(self, x: Any) -> Any:
        """`x` is `Points`, or a tensor with its channels last."""
        return self._biased(conv(x, self.weight, **self.options))


class ConvTranspose(_Filter):
    """`conv_transpose` with its own weights and bias. The arguments are as for `Conv`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Numbers,
        stride: Numbers = 1,
        padding: Numbers = 0,
        *,
        dilation: Numbers = 1,
        bias: bool = True,
        rank: int | None = None,
    ) -> None:
        options = {"stride": stride, "padding": padding, "dilation": dilation}
        super().__init__(in_channels, out_channels, kernel_size, rank, bias, **options)

    def forward(self, x: Any, sites: Any = None) -> Any:
        """With `sites`, such as the input of a strided layer, the result has just those."""
        return self._biased(conv_transpose(x, self.weight, sites=sites, **self.options))
