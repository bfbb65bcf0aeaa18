"""Inference with six feed-forward blocks pruned to 90%, on 400 sentences of changing length."""

import copy

import numpy as np
import torch
from torch import nn


def setup():
    torch.manual_seed(0)
    blocks = [
        (nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384), nn.LayerNorm(384)) for _ in range(6)
    ]
    model = (
        nn.Sequential(*(layer for block in blocks for layer in block)).eval().requires_grad_(False)
    )
    for layer in model:
        if isinstance(layer, nn.Linear):
            layer.weight *= 10 * (layer.weight.abs() > layer.weight.abs().quantile(0.9))
    return model, [
        torch.randn(1, length, 384) for length in np.random.default_rng(0).integers(1, 129, 400)
    ]


def peer(model, sentences):
    return {"embeddings": torch.cat([model(sentence).mean(1) for sentence in sentences])}


def rarefy(model, sentences):
    import rarefy as rf

    return peer(rf.torch.sparsify(copy.deepcopy(model)), sentences)
