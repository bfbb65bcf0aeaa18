"""Each row's nearest other rows by cosine similarity, checked against dense NumPy on a sample.

python examples/neighbours.py [MATRIX]    # a row is a document, and a column a word
"""

import sys

import numpy as np

import rarefy as rf

COUNT = 5

# The product has an entry for each pair that shares a word, but only one row of it is ever held.
nearest = rf.kernel("S[i,j] = topk(where(i != j, sum(X[i,w] * X[j,w], w), 0), j, k)", format="csr")


def main(path=None):
    X = abs(rf.read(path, "csr") if path else rf.random((3000, 2000), 0.01, "csr", rng=0))
    X = rf.compute("U[i,w] = X[i,w] / sqrt(sum(X[i,v] ** 2, v))", X=X)
    S = nearest(X=X, k=COUNT)

    rows = np.arange(0, X.shape[0], X.shape[0] // 20 + 1)
    similar = (X[rows] @ X.T).to_numpy()
    similar[np.arange(len(rows)), rows] = 0
    assert np.allclose(np.sort(S[rows].to_numpy())[:, -COUNT:], np.sort(similar)[:, -COUNT:])
    print(f"{S.nnz:,} pairs, with a mean similarity of {S.values.mean():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
