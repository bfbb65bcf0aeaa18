"""A pretrained transformer pruned to 90%, before and after `rarefy.torch.sparsify`.

python benchmarks/pruned_model.py [MODEL]    # needs the transformers package, and downloads
"""

import copy
import statistics
import sys
import time

import torch
from torch.nn.utils import prune
from transformers import AutoModel

import rarefy as rf


def median_seconds(model, tokens):
    times = []
    for _ in range(10):
        start = time.perf_counter()
        model(tokens)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(name="sentence-transformers/all-MiniLM-L6-v2"):
    dense = AutoModel.from_pretrained(name).eval()
    for layer in dense.modules():
        if isinstance(layer, torch.nn.Linear):
            prune.remove(prune.l1_unstructured(layer, "weight", 0.9), "weight")
    sparse = rf.torch.sparsify(copy.deepcopy(dense))
    print("| Tokens | Dense, ms | Sparse, ms | Speed-up | Largest difference |")
    print("|--:|--:|--:|--:|--:|")
    torch.manual_seed(0)
    with torch.inference_mode():
        for length in (1, 8, 32, 128):
            tokens = torch.randint(dense.config.vocab_size, (1, length))
            wanted, found = (model(tokens).last_hidden_state for model in (dense, sparse))
            torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-4)
            # A kernel gets its best code only once it has run for a while.
            for _ in range(40):
                sparse(tokens)
            rounds = [[median_seconds(m, tokens) for m in (dense, sparse)] for _ in range(3)]
            before, after = (1e3 * min(times) for times in zip(*rounds, strict=True))
            error = (found - wanted).abs().max()
            print(f"| {length} | {before:.2f} | {after:.2f} | {before / after:.2f} | {error:.1e} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
