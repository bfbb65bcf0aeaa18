"""Trains a two-layer graph-attention network to find the communities of a random graph.

python examples/train_attention.py
"""

import numpy as np
import torch
import torch.nn.functional as F

import rarefy as rf

# Each node averages its neighbours' features H, by a softmax of the scores of its edges.
# The backward pass is derived from these statements, and touches only the edges too.
# `top` only keeps exp in range, so floor spares it a gradient. A node with no edges has a gap
# for its total, and a gap over a gap is nan, whereas a gap times anything is zero.
attention = rf.torch.kernel("""
    raw[i,j] = where(stored(A[i,j]), maximum(s[i] + t[j], 0.2 * (s[i] + t[j])), -inf)
    top[i] = floor(max(raw[i,j], j))
    W[i,j] = where(stored(raw[i,j]), exp(raw[i,j] - top[i]), 0)
    total[i] = sum(W[i,j], j)
    Y[i,k] = W[i,j] * H[j,k] * (1 / total[i])
""")


def attend(graph, H, s, t):
    return attention(A=graph, H=H, s=s, t=t)


class Layer(torch.nn.Module):
    def __init__(self, attend, inputs, outputs):
        super().__init__()
        self.attend = attend
        self.project = torch.nn.Linear(inputs, outputs, bias=False)
        self.own = torch.nn.Parameter(torch.randn(outputs) / outputs**0.5)
        self.other = torch.nn.Parameter(torch.randn(outputs) / outputs**0.5)

    def forward(self, graph, features):
        H = self.project(features)
        return self.attend(graph, H, H @ self.own, H @ self.other)


def train(attend, graph, features, labels, steps, hidden=32):
    """Yields the loss of each step."""
    torch.manual_seed(0)
    first = Layer(attend, features.shape[1], hidden)
    second = Layer(attend, hidden, int(labels.max()) + 1)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        loss = F.cross_entropy(second(graph, F.elu(first(graph, features))), labels)
        loss.backward()
        optimiser.step()
        yield loss.item()


def communities(nodes, classes=8, degree=10, width=32):
    """A graph whose edges mostly stay within a class, and features that hint at the class."""
    rng = np.random.default_rng(0)
    labels = np.arange(nodes) % classes
    rows = np.repeat(np.arange(nodes), degree)
    within = rng.integers(nodes // classes, size=len(rows)) * classes + labels[rows]
    columns = np.where(rng.random(len(rows)) < 0.8, within, rng.integers(nodes, size=len(rows)))
    columns[::degree] = np.arange(nodes)  # each node also attends to itself
    graph = rf.from_coords([rows, columns], True, (nodes, nodes), "csr")
    features = rng.normal(size=(nodes, width)) + 1.5 * np.eye(classes, width)[labels]
    return graph, torch.tensor(features, dtype=torch.float32), torch.tensor(labels)


if __name__ == "__main__":
    for step, loss in enumerate(train(attend, *communities(nodes=20_000), steps=51)):
        if step % 10 == 0:
            print(f"step {step:2}: loss {loss:.4f}")
