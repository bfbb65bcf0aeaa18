"""Single-cell counts: filter, normalise, take statistics, reduce, and draw minibatches."""

import numpy as np
import scipy.sparse as sp


def setup(cells=60_000, genes=20_000, kinds=20):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(cells, dtype=np.int32), rng.lognormal(6.2, 0.5, cells).astype(int))
    columns = rng.permutation(genes).astype(np.int32)[
        (genes * rng.random(len(rows)) ** 4).astype(int)
    ]
    X = sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (cells, genes))
    return X, rng.integers(kinds, size=cells), rng.random(genes) < 0.01


def finish(X, H, means, variances, groups, to_numpy):
    rng = np.random.default_rng(0)
    Q = rng.standard_normal((H.shape[1], 32), np.float32)
    for _ in range(6):
        Q = np.linalg.qr(H.T @ (H @ Q))[0]
    batches = [to_numpy(X[rng.integers(X.shape[0], size=128)])[:, :64].sum() for _ in range(100)]
    energy = np.sum((H @ Q) ** 2, dtype=float)
    return {
        "means": means,
        "variances": variances,
        "groups": groups,
        "energy": energy,
        "batches": batches,
    }


def peer(X, labels, mito, sp=sp):
    X = sp.csr_array(X)
    kept, seen = ((X > 0).sum(1) >= 200) & (X[:, mito].sum(1) < 0.0512 * X.sum(1)), (X > 0).sum(0)
    X, labels = X[kept][:, seen >= 400], labels[kept]
    X = (sp.diags_array(1e4 / X.sum(1), format="csr") @ X).log1p()
    means = X.mean(0)
    variances = X.power(2).mean(0) - means**2
    member = sp.csr_array(
        (
            np.ones(len(labels), np.float32),
            (labels.astype("i4"), np.arange(len(labels), dtype="i4")),
        )
    )
    common = np.sort(np.argsort(-seen[seen >= 400], kind="stable")[500:4500])
    H = X[:, common] @ sp.diags_array(variances[common] ** -0.5, format="csr")
    return finish(X, H, means, variances, (member @ X).toarray(), lambda batch: batch.toarray())


def rarefy(X, labels, mito):
    import rarefy as rf

    X = rf.asarray(X)
    kept, seen = ((X > 0).sum(1) >= 200) & (X[:, mito].sum(1) < 0.0512 * X.sum(1)), (X > 0).sum(0)
    X, labels = X[kept][:, seen >= 400], labels[kept]
    X = np.log1p(X * (1e4 / X.sum(1))[:, None])
    means, variances = X.mean(0), X.var(0)
    member = rf.from_coords(
        [labels, np.arange(len(labels))], np.float32(1), (20, len(labels)), "csr"
    )
    common = np.sort(np.argsort(-seen[seen >= 400], kind="stable")[500:4500])
    H = X[:, common] * variances[common] ** -0.5
    return finish(X, H, means, variances, (member @ X).to_numpy(), lambda batch: batch.to_numpy())
