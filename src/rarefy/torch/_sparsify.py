"""Replaces the pruned layers of a model."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from typing import Any

from rarefy.base.errors import KindError
from rarefy.torch._operands import torch
from rarefy.torch._pruned import Linear
from rarefy.torch._pruned_conv import CONVOLUTIONS, PrunedConv

nn = torch.nn
_ELEMENTWISE = nn.Dropout, nn.ELU, nn.GELU, nn.LeakyReLU, nn.ReLU, nn.Sigmoid, nn.SiLU, nn.Tanh
# The density above which a dense layer is faster. Under a window, it also reuses each input.
_DENSEST, _DENSEST_WINDOW = 0.22, 0.125
# The fewest weights that repay a kernel's call. A convolution uses each of them many times.
_SMALLEST, _SMALLEST_FILTER = 1 << 15, 1 << 13


def sparsify(model: Any) -> Any:
    """Replace the pruned layers by sparse ones wherever that is faster, and return the model.

    A weight is pruned if it is 0, or if `torch.nn.utils.prune` masks it. Any layer that cannot be
    replaced with no change in meaning is left as it is. If the model is itself such a layer, the
    new layer is returned.
    """
    if not isinstance(model, nn.Module):
        raise KindError(f"sparsify takes a torch.nn.Module, not {type(model).__name__}")
    modules = list(model.modules())
    owners = Counter(id(p) for module in modules for p in module.parameters(recurse=False))
    replaced = {m: new for m in modules if (new := _replacement(m, owners)) is not None}
    for parent in modules:
        for name, child in parent._modules.items():
            parent._modules[name] = replaced.get(child, child)
    uses = Counter(child for parent in modules for child in parent._modules.values())
    for module in modules:
        if type(module) is nn.Sequential:
            _mark_chains([layer for layer in module if type(layer) not in _ELEMENTWISE], uses)
        # These fused paths would read the weights as dense ones.
        if any(isinstance(part, Linear) for part in module.modules()):
            if isinstance(module, nn.TransformerEncoderLayer):
                module.activation_relu_or_gelu = 0
            elif isinstance(module, nn.TransformerEncoder):
                module.use_nested_tensor = False
    return replaced.get(model, model)


def _mark_chains(layers: list[Any], uses: Counter[Any]) -> None:
    for layer, following in pairwise(layers):
        if type(layer) is type(following) is Linear and uses[layer] == 1:
            layer._feeds_sparse_layer = True


def _replacement(layer: Any, owners: Counter[int]) -> Any:
    is_linear = type(layer) is nn.Linear
    if not (is_linear or (type(layer) in CONVOLUTIONS and layer.groups == 1)) or not _is_plain(
        layer
    ):
        return None
    weight = getattr(layer, "weight_orig", layer.weight)
    if (
        type(weight) is not nn.Parameter
        or owners[id(weight)] > 1
        or weight.layout is not torch.strided
        or not weight.is_cpu
        or weight.dtype not in (torch.float32, torch.float64)
        or weight.numel() < (_SMALLEST if is_linear else _SMALLEST_FILTER)
    ):
        return None
    mask = getattr(layer, "weight_mask", None)
    if mask is not None and (mask != mask.bool()).any():
        return None
    mask = (weight if mask is None else mask).bool()
    densest = _DENSEST if weight[0, 0].numel() == 1 else _DENSEST_WINDOW
    if not 0 < mask.count_nonzero() <= densest * mask.numel():
        return None
    new = Linear.from_dense(weight, layer.bias, mask) if is_linear else PrunedConv(layer, mask)
    return new.train(layer.training)


def _is_plain(layer: Any) -> bool:
    """True if it has no hook and no other `forward`, besides a mask on its weight."""
    masks = [getattr(hook, "_tensor_name", None) for hook in layer._forward_pre_hooks.values()]
    others = layer._forward_hooks, layer._backward_hooks, layer._backward_pre_hooks
    return masks in ([], ["weight"]) and not any(others) and "forward" not in vars(layer)
