"""The cost of a small call of `rarefy.torch`, beside that of `torch.sparse.mm`."""

import timeit
import warnings

import torch

import rarefy as rf


def main():
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    torch.manual_seed(0)
    dense = torch.randn(64, 64) * (torch.rand(64, 64) < 0.1)
    csr, coo = dense.to_sparse_csr(), dense.to_sparse()
    spmm = rf.torch.kernel("Y[i,k] = A[i,j] * X[j,k]")
    operands = {
        "rf.Tensor, CSR": (rf.asarray(dense.numpy(), "csr"), csr),
        "PyTorch CSR": (csr, csr),
        "PyTorch COO": (coo, coo),
    }
    print("| Sparse operand | Gradient | rarefy, us | torch.sparse.mm, us | Ratio |")
    print("|---|---|--:|--:|--:|")
    for name, (A, B) in operands.items():
        for learns in (False, True):
            X = torch.randn(64, 16, requires_grad=learns)
            calls = lambda A=A, X=X: spmm(A=A, X=X), lambda B=B, X=X: torch.sparse.mm(B, X)
            torch.testing.assert_close(*(call() for call in calls))
            rounds = [[timeit.timeit(call, number=200) / 200 for call in calls] for _ in range(25)]
            ours, theirs = (1e6 * min(times) for times in zip(*rounds, strict=True))
            gradient = "recorded" if learns else "none"
            print(f"| {name} | {gradient} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
