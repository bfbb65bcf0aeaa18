"""Time a training step of the graph-attention example beside the same model in `torch.sparse`.

    python benchmarks/attention_training.py email-Enron.mtx.gz

With no file, a graph is generated. Features and labels are always generated.
"""

import argparse
import runpy
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import rarefy as rf

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "train_attention.py"))


def matrix(coords, values, side):
    return torch.sparse_coo_tensor(
        coords, values, (side, side), is_coalesced=True, check_invariants=False
    )


def aggregate(weights, H):
    # This is the way on which no gradient is dense. That of `sparse_csr_tensor` is, and so is
    # that of `mm` with no reduction named.
    return torch.sparse.mm(weights.to_sparse_csr(), H, "sum")


def with_softmax(graph):
    """With `torch.sparse.softmax`."""
    rows, columns = coords = torch.from_numpy(graph.to_coords()[0])

    def attend(_, H, s, t):
        scores = F.leaky_relu(s.index_select(0, rows) + t.index_select(0, columns), 0.2)
        return aggregate(torch.sparse.softmax(matrix(coords, scores, len(H)), 1), H)

    return attend


def with_scatter(graph):
    """With the softmax written out on the vector of edges, as graph libraries do it."""
    rows, columns = coords = torch.from_numpy(graph.to_coords()[0])

    def attend(_, H, s, t):
        scores = F.leaky_relu(s.index_select(0, rows) + t.index_select(0, columns), 0.2)
        top = torch.full_like(s, -torch.inf).scatter_reduce(0, rows, scores.detach(), "amax")
        weights = (scores - top.index_select(0, rows)).exp()
        total = torch.zeros_like(s).index_add(0, rows, weights)
        return aggregate(matrix(coords, weights / total.index_select(0, rows), len(H)), H)

    return attend


def load(path):
    if path is None:
        return EXAMPLE["communities"](nodes=36_000)
    graph = rf.read(path, "csr")
    _, features, labels = EXAMPLE["communities"](nodes=graph.shape[0])
    return graph, features, labels


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", type=Path, help="a square sparse matrix")
    parser.add_argument("--steps", type=int, default=10, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    graph, features, labels = load(options.file)
    models = {
        "rarefy": EXAMPLE["attend"],
        "torch.sparse.softmax and mm": with_softmax(graph),
        "scatter and torch.sparse.mm": with_scatter(graph),
    }
    times, losses = {name: [] for name in models}, {}
    for _ in range(options.rounds):  # the models take turns, so that all meet the same noise
        for name, attend in models.items():
            steps = EXAMPLE["train"](attend, graph, features, labels, options.steps + 1)
            losses[name] = [next(steps)]  # this one may compile
            for _ in range(options.steps):
                start = time.perf_counter()
                losses[name].append(next(steps))
                times[name].append(time.perf_counter() - start)
    print(f"{graph.shape[0]:,} nodes, {graph.nnz:,} edges, {torch.get_num_threads()} threads")
    print(f"{'model':<30}{'median step':>12}{'ratio':>8}{'first loss':>12}{'last loss':>12}")
    for name, (first, *_, last) in losses.items():
        step = statistics.median(times[name])
        ratio = step / statistics.median(times["rarefy"])
        print(f"{name:<30}{step * 1000:>9.1f} ms{ratio:>8.2f}{first:>12.6f}{last:>12.6f}")
        if not np.allclose(losses[name], losses["rarefy"], rtol=1e-4):
            raise SystemExit(f"the losses of {name} differ")


if __name__ == "__main__":
    main()
