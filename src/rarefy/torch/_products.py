"""The convolution of features over a neighbour list.

A derived gradient would be right too. But this way the gradient by the features is the forward
kernel again, which need not be compiled twice, and each kernel has the loop order that suits tiles.
"""

from __future__ import annotations

from typing import Any

from rarefy.torch._kernels import kernel
from rarefy.torch._operands import densified, torch
from rarefy.torch._pairs import BLOCK, Pairs

_FORWARD = "y[b,row[e],{g}f] = holds[b,e] * x[source[e],{g}c] * w[tap[e],{g}c,f]"
_WEIGHTS = (
    "w[tap[b],{g}c,f] = sum(x[source[b,r],{g}c] * where(live[b,r], y[target[b,r],{g}f], 0), r)"
)
# By the rank of the features, which is 3 with groups.
_FORWARDS = {
    2: kernel(_FORWARD.format(g=""), format="dense", order=tuple("befc")),
    3: kernel(_FORWARD.format(g="g,"), format="dense"),
}
_GRADIENTS = {
    2: kernel(_WEIGHTS.format(g=""), format="dense", order=tuple("bcfr")),
    3: kernel(_WEIGHTS.format(g="g,"), format="dense"),
}


def product(pairs: Pairs, features: Any, w: Any, groups: int) -> Any:
    """`features` is (sites, in), and `w` is (*window, in / groups, out)."""
    dtype = torch.promote_types(features.dtype, w.dtype)
    x, w = features.to(dtype), densified(w).flatten(0, -3).to(dtype)
    if groups == 1:
        return _Forward.apply(pairs, x, w)
    w = w.unflatten(2, (groups, w.shape[2] // groups)).transpose(1, 2)
    return _Forward.apply(pairs, x.unflatten(1, w.shape[1:3]), w).flatten(1)


class _Bilinear(torch.autograd.Function):  # type: ignore[misc, name-defined]
    generate_vmap_rule = True

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], result: Any) -> None:
        context.pairs = inputs[0]
        context.save_for_backward(*inputs[1:3])


class _Forward(_Bilinear):
    @staticmethod
    def forward(pairs: Pairs, x: Any, w: Any) -> Any:
        blocks = pairs.blocks
        shape = blocks["holds"].shape[0], BLOCK, *w.shape[1:-2], w.shape[-1]
        y = _FORWARDS[x.ndim]({"y": shape}, x=x.contiguous(), w=w.contiguous(), **blocks)
        return y.flatten(0, 1)[: pairs.shape[0]].detach()  # a view could not be changed in place

    @staticmethod
    def backward(context: Any, y: Any) -> tuple[Any, ...]:
        pairs, (x, w), (_, by_x, by_w) = (
            context.pairs,
            context.saved_tensors,
            context.needs_input_grad,
        )
        y = densified(y).contiguous()
        return (
            None,
            _Forward.apply(pairs.reversed, y, w.mH) if by_x else None,
            _Weights.apply(pairs, x.conj(), y, len(w)) if by_w else None,
        )


class _Weights(_Bilinear):
    @staticmethod
    def forward(pairs: Pairs, x: Any, y: Any, taps: int) -> Any:
        shape = taps, *x.shape[1:], y.shape[-1]
        return _GRADIENTS[x.ndim]({"w": shape}, x=x.contiguous(), y=y, **pairs.tiles)

    @staticmethod
    def backward(context: Any, w: Any) -> tuple[Any, ...]:
        pairs, (x, y) = context.pairs, context.saved_tensors
        by_x = _Forward.apply(pairs.reversed, y.conj(), w.mT)
        return None, by_x, _Forward.apply(pairs, x.conj(), w), None
