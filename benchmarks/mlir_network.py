"""Time a graph network that torch-mlir exported beside the same formula in notation.

python benchmarks/mlir_network.py MATRIX.mtx ...

This needs PyTorch and torch-mlir. Both results are first compared with PyTorch's.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from mlir_overhead import compare
from torch_mlir import fx

import rarefy as rf

FEATURES, HIDDEN, CLASSES = 64, 32, 8
FORMULA = """
    P[i,h] = sum(X[i,f] * W1[h,f], f) + b1[h]
    H[i,h] = maximum(sum(A[i,j] * P[j,h], j), 0)
    Q[i,c] = sum(H[i,h] * W2[c,h], h) + b2[c]
    Z[i,c] = A[i,j] * Q[j,c]
    m[i] = max(Z[i,c], c)
    s[i] = log(sum(exp(Z[i,c] - m[i]), c))
    Y[i,c] = Z[i,c] - m[i] - s[i]
"""


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = torch.nn.Linear(FEATURES, HIDDEN)
        self.second = torch.nn.Linear(HIDDEN, CLASSES)

    def forward(self, A, X):
        hidden = torch.relu(torch.mm(A, self.first(X)))
        return torch.log_softmax(torch.mm(A, self.second(hidden)), dim=1)


def measure(path):
    A = rf.compute("B[i,j] = A[i,j] / maximum(sum(A[i,k], k), 1)", A=rf.read(path, "csr"))
    A, network = A.astype("float32"), Network().requires_grad_(False)
    X = np.random.default_rng(0).standard_normal((A.shape[1], FEATURES), "float32")
    given = A.to_torch(), torch.from_numpy(X)
    module = rf.mlir.load(
        str(fx.export_and_import(network, *given, output_type="linalg-on-tensors"))
    )
    weights = zip(("W1", "b1", "W2", "b2"), network.parameters(), strict=True)
    operands = {"A": A, "X": X} | {name: weight.numpy() for name, weight in weights}
    kernel = rf.kernel("\n".join(map(str.strip, FORMULA.split("\n"))))
    calls = lambda: kernel(**operands), lambda: module.main(A, X)
    for call in calls:
        np.testing.assert_allclose(call(), network(*given), rtol=1e-4, atol=1e-5)
    return compare(*calls)


if __name__ == "__main__":
    torch.manual_seed(0)
    print("| Matrix | Notation (ms) | MLIR (ms) | Ratio |\n|---|---|---|---|")
    for path in sys.argv[1:] or sys.exit(__doc__):
        a, b = measure(path)
        print(
            f"| {Path(path).name.partition('.')[0]} | {a * 1e3:.2f} | {b * 1e3:.2f} | {b / a:.2f} |"
        )
