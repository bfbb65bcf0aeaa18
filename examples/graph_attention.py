"""One graph-attention layer, checked against a NumPy loop over the nodes.

python examples/graph_attention.py [MATRIX]    # node i attends to j where (i, j) is an entry
"""

import sys

import numpy as np

import rarefy as rf

FEATURES, SLOPE = 16, 0.2


@rf.jit
def attention(edges, features, weights, own, other):
    hidden = features @ weights
    scores = (hidden @ own)[:, None] + hidden @ other  # node by node, but computed only on edges
    return rf.nn.softmax(edges * np.maximum(scores, SLOPE * scores)) @ hidden


def reference(edges, features, weights, own, other):
    hidden = features @ weights
    result = np.empty_like(hidden)
    for node, neighbours in enumerate(np.split(edges.indices, edges.indptr[1:-1])):
        scores = hidden[node] @ own + hidden[neighbours] @ other
        shares = np.exp(np.where(scores > 0, scores, SLOPE * scores))
        result[node] = shares @ hidden[neighbours] / shares.sum()
    return result


def main(path=None):
    rng = np.random.default_rng(0)
    graph = rf.read(path, "csr") if path else rf.random((2000, 2000), 0.003, "csr", rng=rng)
    edges = ((graph != 0) | rf.eye(len(graph), dtype=bool)).prune()  # each attends to itself too
    features = rng.normal(size=(len(graph), FEATURES))
    weights = rng.normal(size=(FEATURES, FEATURES)) / FEATURES
    parameters = features, weights, *rng.normal(size=(2, FEATURES))
    result = attention(edges, *parameters)
    np.testing.assert_allclose(result, reference(edges.to_scipy(), *parameters), atol=1e-10)
    print(f"{edges.nnz:,} edges gave new features of shape {result.shape}")


if __name__ == "__main__":
    main(*sys.argv[1:])
