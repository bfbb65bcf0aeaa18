"""A convolution of a dense image by a pruned filter.

With each image flattened, a weight's share of every output lies at one offset from it. The layer
is then a sparse matrix product whose vectors run over the whole image, however short its rows.
"""

from __future__ import annotations

import math
from typing import Any

from rarefy.base.errors import InvalidError, KindError
from rarefy.torch._kernels import kernel
from rarefy.torch._operands import torch
from rarefy.torch._pruned import Pruned

_SHIFTED = kernel("y[n,o,m] = w[o,k] * x[n, offset[k] + m]", format="dense")
_POINTWISE = kernel("y[n,o,m] = w[o,k] * x[n,k,m]", format="dense")
CONVOLUTIONS = torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d


class PrunedConv(Pruned):
    """What `sparsify` makes of a `Conv1d`, `Conv2d` or `Conv3d`. Channels come first, as there.

    It has the weights that are in `mask`, or that are not 0, and trains on that pattern.
    """

    def __init__(self, layer: Any, mask: Any = None) -> None:
        super().__init__()
        if not isinstance(layer, CONVOLUTIONS) or layer.groups != 1:
            raise KindError(f"a PrunedConv is made of a convolution with one group, not {layer!r}")
        weight = getattr(layer, "weight_orig", layer.weight)
        self._take(weight, layer.weight != 0 if mask is None else mask, layer.bias)
        self.out_channels, self.in_channels, *window = self.shape
        self.kernel_size, self.stride, self.dilation = tuple(window), layer.stride, layer.dilation
        self.padding, self.padding_mode, self.groups = layer.padding, layer.padding_mode, 1
        self.margins = tuple(layer._reversed_padding_repeated_twice)  # as `pad` takes them

    def forward(self, input: Any) -> Any:
        """`input` is (batch, in_channels, *spatial), or that with no batch."""
        rank = len(self.kernel_size)
        if input.ndim not in (rank + 1, rank + 2) or input.shape[-rank - 1] != self.in_channels:
            raise InvalidError(
                f"the layer takes {self.in_channels} channels and then {rank} spatial dimensions, "
                f"not shape {tuple(input.shape)}"
            )
        x = input if input.ndim == rank + 2 else input[None]
        if any(self.margins):
            mode = "constant" if self.padding_mode == "zeros" else self.padding_mode
            x = torch.nn.functional.pad(x, self.margins, mode)
        if math.prod(self.kernel_size) > 1:
            y = self._shifted(x)
        else:
            x = x[(..., *[slice(None, None, step) for step in self.stride])]
            y = _POINTWISE(w=self._matrix(), x=x.flatten(2).contiguous()).unflatten(2, x.shape[2:])
        y = y.contiguous() if self.bias is None else y + self.bias.view(-1, *[1] * rank)
        return y if input.ndim == rank + 2 else y[0]

    def _shifted(self, x: Any) -> Any:
        """A stride of `s` deals a side into `s` phases, in each of which the stride is 1."""
        outputs, spans = [], []
        extra: list[int] = []
        sides = zip(x.shape[2:], self.kernel_size, self.stride, self.dilation, strict=True)
        for length, window, stride, dilation in sides:
            if (reach := dilation * (window - 1) + 1) > length:
                raise InvalidError(f"the window spans {reach}, but the padded input has {length}")
            outputs.append((length - reach) // stride + 1)
            spans.append((length + stride - 1) // stride)
            extra = [0, spans[-1] * stride - length, *extra]
        if math.prod(self.stride) > 1:
            dealt = [side for pair in zip(spans, self.stride, strict=True) for side in pair]
            x = torch.nn.functional.pad(x, extra).reshape(*x.shape[:2], *dealt)
            x = x.permute(0, 1, *range(3, x.ndim, 2), *range(2, x.ndim, 2))
        steps = [math.prod(spans[dim + 1 :]) for dim in range(len(spans))]
        offset = torch.arange(self.in_channels) * math.prod(x.shape[2:])
        for dim, (window, stride) in enumerate(zip(self.kernel_size, self.stride, strict=True)):
            taps = torch.arange(window) * self.dilation[dim]
            phase = math.prod(self.stride[dim + 1 :]) * math.prod(spans)
            offset = offset[..., None] + (taps % stride * phase + taps // stride * steps[dim])
        # Between the rows of the result lie a few outputs that wrap around, and are not used.
        count = 1 + sum([(side - 1) * step for side, step in zip(outputs, steps, strict=True)])
        flat = x.flatten(1).contiguous()
        y = _SHIFTED({"m": count}, w=self._matrix(), x=flat, offset=offset.flatten())
        return y.as_strided((*y.shape[:2], *outputs), (*y.stride()[:2], *steps))
