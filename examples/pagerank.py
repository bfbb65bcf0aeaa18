"""PageRank by power iteration, checked against a linear solve in SciPy.

python examples/pagerank.py [MATRIX]    # an entry (i, j) is a link from page i to page j
"""

import sys

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import gmres

import rarefy as rf

DAMPING = 0.85


@rf.jit
def step(links, degree, rank):
    passed = DAMPING * (np.where(degree > 0, rank / degree, 0) @ links)
    # What is not passed along a link, pages with none included, is spread evenly.
    return passed + (1 - passed.sum()) / len(rank)


def pagerank(links):
    degree, rank = links.sum(axis=1), np.full(len(links), 1 / len(links))
    while True:
        rank, previous = step(links, degree, rank), rank
        if np.abs(rank - previous).sum() < 1e-12:
            return rank


def reference(links):
    n = links.shape[0]
    walk = sp.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links
    rank, _ = gmres(sp.eye_array(n) - DAMPING * walk.T, np.ones(n), rtol=1e-12)
    return rank / rank.sum()


def main(path=None):
    graph = rf.read(path, "csr") if path else rf.random((2000, 2000), 0.002, "csr", rng=0)
    links = (graph != 0).astype(float)
    rank = pagerank(links)
    np.testing.assert_allclose(rank, reference(links.to_scipy()), rtol=1e-6)
    for page in np.argsort(-rank)[:5]:
        print(f"page {page}: {rank[page]:.6f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
