"""Training a convolution, a max and an attention layer, on 100 subgraphs of changing size."""

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as fn

from . import data

HEADS, WIDTH = 8, 64


def setup():
    rng, graph = np.random.default_rng(0), data.social()
    graph = (graph + sp.eye_array(graph.shape[0])).tocsr()
    torch.manual_seed(0)
    features, batches = torch.randn(graph.shape[0], WIDTH), []
    for _ in range(100):
        nodes = np.unique(graph[rng.choice(graph.shape[0], 256, replace=False)].indices)
        edges = rng.permutation(np.array(graph[nodes][:, nodes].tocoo().coords, np.int64), axis=1)
        batches.append((torch.from_numpy(edges.copy()), features[nodes]))
    return (
        batches,
        (torch.randn(3, WIDTH, WIDTH) / 8).requires_grad_(),
        torch.randn(2, HEADS, WIDTH // HEADS) / 3,
    )


def train(batches, W, a, layers):
    total = 0
    for edges, x in batches:
        degree = torch.bincount(edges[0], minlength=len(x)).float().rsqrt()
        convolve, maximum, attend = layers(edges, degree[edges[0]] * degree[edges[1]], len(x))
        x = fn.elu(maximum(fn.elu(convolve(x @ W[0])) @ W[1]))
        x = (x @ W[2]).view(len(x), HEADS, -1)
        total += torch.autograd.grad(
            attend(x, (x * a[0]).sum(-1), (x * a[1]).sum(-1)).square().mean(), W
        )[0]
    return {"gradient": total}


def peer(batches, W, a):
    def layers(edges, weights, n):
        def attend(x, s, t):
            e = fn.leaky_relu(s.index_select(0, to) + t.index_select(0, source), 0.2)
            top = torch.zeros_like(s).scatter_reduce(
                0, to[:, None].expand_as(e), e.detach(), "amax", include_self=False
            )
            e = (e - top.index_select(0, to)).exp()
            total = torch.zeros_like(s).index_add_(0, to, e)
            return (
                torch.zeros_like(x).index_add_(0, to, x.index_select(0, source) * e[..., None])
                / total[..., None]
            )

        to, source = edges
        A = torch.sparse_coo_tensor(edges, weights, (n, n)).coalesce().to_sparse_csr()
        ones = torch.sparse_csr_tensor(
            A.crow_indices(), A.col_indices(), torch.ones(len(to)), (n, n)
        )
        return (
            lambda x: torch.sparse.mm(A, x, "sum"),
            lambda x: torch.sparse.mm(ones, x, "amax"),
            attend,
        )

    return train(batches, W, a, layers)


def rarefy(batches, W, a):
    import rarefy as rf

    convolve = rf.torch.kernel("Y[i,k] = A[i,j] * X[j,k]")
    maximum = rf.torch.kernel(
        "Y[i,k] = max(where(stored(A[i,j]), X[j,k], -inf), j)", format="dense"
    )
    attend = rf.torch.kernel(
        "e[i,j,h] = where(stored(A[i,j]), maximum(s[i,h] + t[j,h], 0.2 * (s[i,h] + t[j,h])), -inf);"
        "top[i,h] = floor(max(e[i,j,h], j));"
        "w[i,j,h] = where(stored(e[i,j,h]), exp(e[i,j,h] - top[i,h]), 0);"
        "total[i,h] = sum(w[i,j,h], j);"
        "Y[i,h,k] = w[i,j,h] * X[j,h,k] * (1 / total[i,h])",
        format="dense",
    )

    def layers(edges, weights, n):
        A = rf.from_coords(edges.numpy(), weights.numpy(), (n, n), "csr")
        return (
            lambda x: convolve(A=A, X=x),
            lambda x: maximum(A=A, X=x),
            lambda x, s, t: attend(A=A, X=x, s=s, t=t),
        )

    return train(batches, W, a, layers)
