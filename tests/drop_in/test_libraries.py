"""Libraries that are built on SciPy give the same results with these classes."""

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse import csgraph, linalg

import rarefy.scipy

N = 36
pytestmark = pytest.mark.usefixtures("always")


@pytest.fixture(params=["csr_array", "csc_matrix"])
def pair(request):
    """A grid's Laplacian with random weights, in rarefy's class and in SciPy's."""
    line = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(6, 6))
    weights = np.triu(scipy.sparse.kronsum(line, line).toarray())
    weights *= 1 + np.random.default_rng(0).random((N, N))
    dense = csgraph.laplacian(weights + weights.T) + np.eye(N)
    return [getattr(sp, request.param)(dense) for sp in (rarefy.scipy, scipy.sparse)]


def assert_agree(pair, *functions):
    for number, function in enumerate(functions):
        results = [function(array.copy()) for array in pair]
        ours, theirs = (r.toarray() if scipy.sparse.issparse(r) else r for r in results)
        np.testing.assert_allclose(ours, theirs, 1e-6, 1e-9, err_msg=f"function {number}")


def test_csgraph(pair):
    assert_agree(
        list(map(abs, pair)),
        csgraph.dijkstra,
        csgraph.laplacian,
        csgraph.minimum_spanning_tree,
        csgraph.reverse_cuthill_mckee,
        csgraph.structural_rank,
        lambda A: csgraph.connected_components(A)[1],
        lambda A: csgraph.breadth_first_order(A, 0)[0],
    )


def test_linalg(pair):
    b, before = np.arange(N, dtype=float), rarefy.scipy.counts()["rarefy"]
    assert_agree(
        pair,
        linalg.norm,
        lambda A: linalg.spsolve(A, b),
        lambda A: linalg.splu(A.tocsc()).solve(b),
        lambda A: linalg.cg(A, b, rtol=1e-12)[0],
        lambda A: linalg.lsqr(A, b, atol=1e-13, btol=1e-13)[0],
        lambda A: np.sort(linalg.eigsh(A, 2, v0=b, return_eigenvectors=False)),
        lambda A: linalg.expm_multiply(-A, b),
        lambda A: linalg.matrix_power(A, 3),
    )
    assert rarefy.scipy.counts()["rarefy"] > before + 100


def test_scikit_learn(pair):
    pytest.importorskip("sklearn")
    from sklearn import cluster, decomposition, linear_model, metrics, preprocessing, svm

    y = np.arange(N) % 2
    assert_agree(
        pair,
        preprocessing.normalize,
        metrics.pairwise.cosine_similarity,
        lambda A: preprocessing.StandardScaler(with_mean=False).fit_transform(A),
        lambda A: decomposition.TruncatedSVD(3, random_state=0).fit(A).singular_values_,
        lambda A: linear_model.LogisticRegression(tol=1e-10).fit(A, y).predict_proba(A),
        lambda A: cluster.KMeans(2, n_init=1, random_state=0).fit(A).inertia_,
        lambda A: svm.SVC().fit(A, y).decision_function(A),
    )


def test_pyamg(pair):
    pyamg = pytest.importorskip("pyamg")
    b = np.ones(N)
    assert_agree(
        [array.tocsr() for array in pair],
        lambda A: pyamg.ruge_stuben_solver(A).solve(b, tol=1e-12),
        lambda A: pyamg.smoothed_aggregation_solver(A).solve(b, tol=1e-12, accel="cg"),
    )


def test_networkx(pair):
    nx = pytest.importorskip("networkx")
    assert_agree(pair, lambda A: nx.to_scipy_sparse_array(nx.from_scipy_sparse_array(A)))


def test_anndata(pair, tmp_path):
    anndata = pytest.importorskip("anndata")

    def stored(A):
        anndata.AnnData(A, layers={"twice": 2 * A}).write_h5ad(tmp_path / "cells.h5ad")
        return anndata.read_h5ad(tmp_path / "cells.h5ad").layers["twice"]

    assert_agree(
        pair,
        stored,
        lambda A: anndata.AnnData(A)[::2, [3, 1]].X,
        lambda A: anndata.AnnData(A)[5:20].copy().T.X,
        lambda A: anndata.concat([anndata.AnnData(A)] * 2, index_unique="-").X,
    )
