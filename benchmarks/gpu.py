"""Time kernels on a GPU beside cuSPARSE, and the graph-attention layer beside PyTorch.

    python benchmarks/gpu.py FOLDER

The folder holds the matrices that are named below, in any type of file. Their values are drawn.
"On the card" replays a CUDA graph of 20 calls, so it leaves out Python and the launches. "Whole
call" is a loop of calls from Python, where the peer is PyTorch's own call of cuSPARSE.
"""

import argparse
import runpy
import statistics
import time
import warnings
from pathlib import Path

import cusparse
import torch
import torch.nn.functional as F

import rarefy as rf

EXAMPLE = Path(__file__).parents[1] / "examples" / "train_attention.py"
ATTENTION = runpy.run_path(str(EXAMPLE))["attend"]
WIDTH = 64
INPUTS = {
    "spmv": ["G3_circuit", "road-NY", "cage11", "email-Enron", "bcsstk16"],
    "spmm": ["road-NY", "cage11", "email-Enron", "mobilenet-pruned90"],
    "sddmm": ["cage11", "email-Enron", "Maragal_6"],
    "attention": ["road-NY", "cage11", "email-Enron"],
}
SOURCES = {
    "spmv": "y[i] = A[i,j] * x[j]",
    "spmm": "C[i,k] = A[i,j] * B[j,k]",
    "sddmm": "C[i,j] = A[i,j] * U[i,k] * V[j,k]",
}
TORCH = {
    "spmv": lambda A, x: A @ x,
    "spmm": lambda A, B: A @ B,
    "sddmm": lambda A, U, V: torch.sparse.sampled_addmm(A, U, V.T, beta=0),
}


def drawn(*shape, dtype=torch.float32):
    return torch.rand(shape, dtype=dtype, device="cuda") + 0.5


def matrix(folder, name, dtype):
    A = rf.read(next(folder.glob(f"{name}.*")), "csr")
    pattern = (torch.tensor(b, dtype=torch.int32) for b in (A.positions(1), A.coordinates(1)))
    return torch.sparse_csr_tensor(*(b.cuda() for b in pattern), drawn(A.nnz, dtype=dtype), A.shape)


def operands_of(kernel, folder, name):
    A = matrix(folder, name, torch.float64 if kernel == "spmv" else torch.float32)
    m, n = A.shape
    if kernel == "spmv":
        return {"A": A, "x": drawn(n, dtype=A.dtype)}
    if kernel == "spmm":
        return {"A": A, "B": drawn(n, WIDTH)}
    return {"A": A, "U": drawn(m, WIDTH), "V": drawn(n, WIDTH)}


def whole_call(function, calls=50):
    """Microseconds."""
    times = []
    for _ in range(8):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times[1:])


def on_the_card(function, calls=20):
    function()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(calls):
            function()
    return whole_call(graph.replay, 10) / calls


def time_kernel(kernel, operands):
    compiled, A = rf.kernel(SOURCES[kernel]), operands["A"]
    peers, result = list(getattr(cusparse, kernel)(**operands)), compiled(**operands)
    for peer in peers:
        torch.testing.assert_close(
            result.values / A.values() if kernel == "sddmm" else result, peer(), rtol=1e-4, atol=0
        )
    return (
        min(map(on_the_card, peers)),
        on_the_card(lambda: compiled(**operands)),
        whole_call(lambda: TORCH[kernel](**operands)),
        whole_call(lambda: compiled(**operands)),
    )


def attention_in_torch(A):
    """Three ways, of which the quickest counts. The first two have no sparse gradient."""
    coords = A.to_sparse_coo().indices()
    rows, columns = coords

    def scores(s, t):
        return F.leaky_relu(s.index_select(0, rows) + t.index_select(0, columns), 0.2)

    def shares(s, t):
        raw = scores(s, t)
        top = torch.full_like(s, -torch.inf).scatter_reduce_(0, rows, raw.detach(), "amax")
        weights = (raw - top.index_select(0, rows)).exp()
        return weights / torch.zeros_like(s).index_add_(0, rows, weights).index_select(0, rows)

    def with_softmax(H, s, t):
        raw = torch.sparse_coo_tensor(coords, scores(s, t), A.shape, is_coalesced=True)
        return torch.sparse.mm(torch.sparse.softmax(raw, 1), H)

    def with_csr(H, s, t):
        return torch.sparse_csr_tensor(A.crow_indices(), A.col_indices(), shares(s, t), A.shape) @ H

    def with_scatter(H, s, t):
        return torch.zeros_like(H).index_add_(0, rows, shares(s, t)[:, None] * H[columns])

    return with_softmax, with_csr, with_scatter


def time_attention(A):
    inputs = drawn(len(A), WIDTH), drawn(len(A)) * 4 - 4, drawn(len(A)) * 4 - 4
    learned, incoming = [x.clone().requires_grad_() for x in inputs], drawn(len(A), WIDTH)
    peers = attention_in_torch(A)

    def ours(*inputs):
        return ATTENTION(A, *inputs)

    def both_ways(layer):
        return torch.autograd.grad(layer(*learned), learned, incoming)

    for peer in peers:
        torch.testing.assert_close(ours(*inputs), peer(*inputs), rtol=1e-4, atol=0)
    torch.testing.assert_close(both_ways(ours), both_ways(peers[-1]), rtol=1e-3, atol=1e-3)
    return (
        min(whole_call(lambda peer=peer: peer(*inputs), 20) for peer in peers),
        whole_call(lambda: ours(*inputs), 20),
        whole_call(lambda: both_ways(peers[-1]), 20),
        whole_call(lambda: both_ways(ours), 20),
    )


def report(title, columns, rows):
    print(f"\n{title:<20}" + "".join(f"{c:>26}{'rarefy':>9}{'ratio':>7}" for c in columns))
    ratios = []
    for name, times in rows:
        pairs = times[:2], times[2:]
        ratios.append([peer / ours for peer, ours in pairs])
        print(f"{name:<20}" + "".join(f"{a:>26.1f}{b:>9.1f}{a / b:>7.2f}" for a, b in pairs))
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':<20}" + "".join(f"{mean:>42.2f}" for mean in means), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.filterwarnings("ignore", "Sparse")
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; microseconds")
    for kernel in SOURCES:
        rows = ((n, time_kernel(kernel, operands_of(kernel, folder, n))) for n in INPUTS[kernel])
        report(kernel, ["on the card: cuSPARSE", "whole call: PyTorch"], rows)
    rows = ((n, time_attention(matrix(folder, n, torch.float32))) for n in INPUTS["attention"])
    report("attention", ["forward: PyTorch", "and backward: PyTorch"], rows)


if __name__ == "__main__":
    main()
