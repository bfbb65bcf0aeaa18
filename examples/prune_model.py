"""Prunes a model to 90%, makes it sparse in one line, fine-tunes it, and times both.

python examples/prune_model.py
"""

import copy
import timeit

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

import rarefy as rf


def main(width=384, steps=30):
    torch.manual_seed(0)
    original = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
    dense = copy.deepcopy(original)
    for layer in dense[::2]:
        prune.remove(prune.l1_unstructured(layer, "weight", 0.9), "weight")

    sparse = rf.torch.sparsify(copy.deepcopy(dense))
    print(sparse)

    with torch.no_grad():
        for tokens in (1, 128):
            x = torch.randn(tokens, width)
            torch.testing.assert_close(sparse(x), dense(x))
            before, after = (
                min(timeit.repeat(lambda model=model, x=x: model(x), number=1, repeat=steps))
                for model in (dense, sparse)
            )
            print(f"{tokens} tokens: dense {before * 1e6:.0f} us, sparse {after * 1e6:.0f} us")

    # Only the weights that are left are trained.
    optimiser, losses = torch.optim.Adam(sparse.parameters(), 2e-3), []
    for x in torch.randn(steps, 128, width):
        loss = F.mse_loss(sparse(x), original(x).detach())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    print(f"fine-tuning takes the error from {losses[0]:.4f} to {losses[-1]:.4f}")
    return losses


if __name__ == "__main__":
    main()
