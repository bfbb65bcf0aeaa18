"""SciPy code with one import changed: the single-cell pipeline, then scikit-learn on a graph."""

import numpy as np
import scipy.sparse
from sklearn.utils.extmath import randomized_svd

from . import cells, data


def setup():
    return cells.setup(), data.social()


def peer(counts, graph, sp=scipy.sparse):
    A = sp.csr_array(graph)
    scale = sp.diags_array(1 / np.sqrt(A.sum(1)), format="csr")
    spectrum = randomized_svd(
        scale @ A @ scale, 54, n_iter=8, power_iteration_normalizer="none", random_state=0
    )[1]
    return cells.peer(*counts, sp=sp) | {"spectrum": spectrum, "triangles": ((A @ A) * A).sum()}


def rarefy(counts, graph):
    import rarefy.scipy

    return peer(counts, graph, sp=rarefy.scipy)
