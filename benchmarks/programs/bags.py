"""Bags of embeddings: look up, pool and update, on 600 batches of changing size."""

import numpy as np
import torch


def setup(words=500_000):
    rng = np.random.default_rng(0)
    batches = [
        (words * rng.random((rng.integers(1000, 3000), 20)) ** 3).astype(np.int64)
        for _ in range(600)
    ]
    return rng.standard_normal((words, 64), np.float32), batches


def peer(table, batches):
    E = torch.from_numpy(table.copy())
    for ids in map(torch.from_numpy, batches):
        pooled = torch.nn.functional.embedding_bag(ids, E, mode="sum")
        E.index_add_(0, ids.flatten(), pooled.repeat_interleave(ids.shape[1], 0), alpha=-1e-4)
    return {"table": E[:5000]}


def rarefy(table, batches):
    import rarefy as rf

    E = table.copy()
    pool, update = (
        rf.kernel("Y[b,k] = E[ids[b,l], k]"),
        rf.kernel("E[ids[b,l], k] += -1e-4 * Y[b,k]"),
    )
    for ids in batches:
        update(E=E, ids=ids, Y=pool(E=E, ids=ids))
    return {"table": E[:5000]}
