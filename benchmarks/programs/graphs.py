"""Operands that change size at every step: BFS, shortest paths, k-truss and Markov clustering."""

import numpy as np
import scipy.sparse as sp

from . import data


def setup():
    mail, roads = data.social(), data.roads()
    lengths = roads.copy()
    lengths.data = np.random.default_rng(0).uniform(1, 2, roads.nnz)
    return mail, lengths, (mail[2000:8000, 2000:8000] + sp.eye_array(6000)).tocsr()


def peer(mail, roads, small):
    import graphblas as gb
    from graphblas import binary, semiring, unary

    mail, roads, M = map(gb.io.from_scipy_sparse, (mail, roads, small))
    levels = []
    for A, source in [*((mail, 1000 * s) for s in range(30)), (roads, 0), (roads, 99_999)]:
        level, front, depth = (
            gb.Vector(int, A.nrows),
            gb.Vector.from_coo([source], True, size=A.nrows),
            0,
        )
        while front.nvals:
            level(front.S) << depth
            front(~level.S, replace=True) << semiring.any_pair[bool](front @ A)
            depth += 1
        levels.append(level.to_dense(-1).sum())
    distance, front = np.full(roads.nrows, np.inf), gb.Vector.from_coo([0], 0.0, size=roads.nrows)
    while front.nvals:
        at, found = front.to_coo()
        distance[at] = found
        at, found = semiring.min_plus(front @ roads).new().to_coo()
        better = found < distance[at]
        front = gb.Vector.from_coo(at[better], found[better], size=roads.nrows)
    C, before = mail, None
    while C.nvals != before:
        before, C = C.nvals, semiring.plus_pair(C @ C.T).new(mask=C.S).select(">=", 3).new()
    for _ in range(12):
        M = (M @ unary.minv(M.reduce_columnwise()).new().diag()).new().select(">=", 1.001e-4).new()
        M = (M @ M).new()
        M = binary.times(M & M).new()
    flow = M.reduce_rowwise().new().to_dense(0)
    return {
        "levels": levels,
        "distance": np.nan_to_num(distance, posinf=0),
        "truss": C.nvals,
        "flow": flow,
    }


def rarefy(mail, roads, small):
    import rarefy as rf

    mail, roads, M = map(rf.asarray, (mail, roads, small))
    levels = []
    advance = rf.kernel(
        "r[j] = any(q[i] & stored(A[i,j]), i) & (level[j] < 0)", prune=True, format="csf"
    )
    for A, source in [*((mail, 1000 * s) for s in range(30)), (roads, 0), (roads, 99_999)]:
        level, front, depth = (
            np.full(A.shape[0], -1),
            rf.from_coords([[source]], True, A.shape[:1], "csf"),
            0,
        )
        while front.nnz:
            level[front.coordinates(0)] = depth
            front = advance(q=front, A=A, level=level)
            depth += 1
        levels.append(level.sum())
    relax = rf.kernel(
        "t[j] = min(q[i] + G[i,j], i); r[j] = where(t[j] < d[j], t[j], inf)",
        prune=True,
        format="csf",
    )
    G, distance = roads.with_fill_value(np.inf), np.full(roads.shape[0], np.inf)
    front = rf.from_coords([[0]], 0.0, roads.shape[:1], "csf", fill_value=np.inf)
    while front.nnz:
        distance[front.coordinates(0)] = front.values
        front = relax(q=front, G=G, d=distance)
    C, before, support = mail, None, rf.jit(lambda C: (C @ C) * C >= 3)
    while C.nnz != before:
        before, C = C.nnz, support(C).prune().astype(float)
    normalise = rf.kernel("N[i,j] = M[i,j] / s[j] * (M[i,j] / s[j] >= 1.001e-4)", prune=True)
    for _ in range(12):
        M = normalise(M=M, s=M.sum(0))
        M = (M @ M) ** 2
    return {
        "levels": levels,
        "distance": np.nan_to_num(distance, posinf=0),
        "truss": C.nnz,
        "flow": M.sum(1),
    }
