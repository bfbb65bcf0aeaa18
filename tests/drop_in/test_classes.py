"""The names, the classes of results, and which side serves a call."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import rarefy.scipy as sp

DENSE = np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 5]])
NAMES = [f"{format}_{kind}" for format in ("csr", "csc", "coo") for kind in ("array", "matrix")]


def is_ours(value):
    return type(value) is getattr(sp, type(value).__name__)


def served(function):
    before = sp.counts()
    function()
    return {side for side, count in sp.counts().items() if count > before[side]}


def test_every_name_of_scipys_is_there():
    from rarefy.scipy.linalg import spsolve

    assert [name for name in scipy.sparse.__all__ if not hasattr(sp, name)] == []
    assert spsolve is sp.linalg.spsolve is scipy.sparse.linalg.spsolve


@pytest.mark.parametrize("name", NAMES)
def test_only_public_methods_are_overridden(name):
    cls = getattr(sp, name)
    assert cls.__base__ is getattr(scipy.sparse, name)
    private = {n for n in vars(cls) if n.startswith("_") and not n.endswith("__")}
    assert private <= {"_abc_impl"}


@pytest.mark.parametrize("name", NAMES)
def test_every_sparse_result_is_one_of_ours(name):
    A, S = getattr(sp, name)(DENSE), getattr(scipy.sparse, name)(DENSE)
    results = [S @ A, S + A, S - A, S * A, A**2, A.T, A.real, round(A), sp.kron(S, S), sp.eye(2)]
    for method in (getattr(A, n) for n in dir(A) if n[0] != "_" and n != "resize"):
        for args in [(), (0,), (2,), (S,), (DENSE,), ((9, 1),), ("lil",)]:
            try:
                results.append(method(*args))
            except (TypeError, ValueError, IndexError, NotImplementedError, AttributeError):
                continue
    sparse = list(filter(sp.issparse, results))
    assert len(sparse) > 60 and all(map(is_ours, sparse))
    assert type(S) is getattr(scipy.sparse, name)


def test_other_formats_lead_back_to_ours():
    built = sp.lil_matrix((2, 2))
    built[0, 1] = 3
    line = sp.diags([1.0, 2.0])
    assert all(map(is_ours, [built.tocsr(), (line + line.T).tocsc(), line @ built, 2 * line]))


def test_the_classes_pass_for_scipys_and_the_other_way_round():
    class Mine(sp.csr_array):
        pass

    S = scipy.sparse.csr_array(DENSE)
    assert isinstance(S, sp.csr_array) and not isinstance(S, sp.csc_array | sp.csr_matrix | Mine)
    assert {scipy.sparse.csr_array: 1}[sp.csr_array] == 1
    assert isinstance(Mine(S), sp.csr_array) and type(Mine(S) + S) is Mine


def test_a_pickle_names_the_public_class():
    stream = pickle.dumps(sp.csr_array(DENSE))
    assert b"rarefy.scipy._" not in stream and type(pickle.loads(stream)) is sp.csr_array


def test_only_a_job_that_repays_it_gets_a_kernel():
    small, X = sp.csr_array(DENSE), np.ones((1000, 32))
    large = sp.random_array((1000, 1000), density=0.2, format="csr", rng=0)
    assert served(lambda: small @ DENSE) == served(lambda: large[3, 4]) == {"scipy"}
    assert served(lambda: large @ X) == {"rarefy"}


def test_a_middling_job_gets_a_kernel_once_it_repeats(monkeypatch):
    monkeypatch.setattr(sp._choice.policy, "forgone", sp._choice.Policy("").forgone)
    A, X = sp.random_array((1000, 1000), density=0.07, format="csr", rng=0), np.ones((1000, 32))
    sides = [served(lambda: A @ X) for _ in range(400)]
    assert (sides[0], sides[-1]) == ({"scipy"}, {"rarefy"})


def test_scipy_serves_other_types_and_gives_the_errors(always):
    A = sp.csr_array(DENSE.astype(np.longdouble))
    assert served(lambda: A @ A) == {"scipy"} or np.longdouble(0).itemsize == 8
    A = sp.csr_array(DENSE)
    with pytest.raises(ValueError, match="dimension mismatch"):
        A @ np.ones(4)
    with pytest.raises(IndexError, match=r"index \(3\) out of range"):
        A[:, [0, 3]]
    A.indices[0] = 3
    with pytest.raises(ValueError, match="indices must be >= 0 and < 3"):
        A + A


@pytest.mark.parametrize(("setting", "words"), [("always", "'rarefy': 1"), ("no", "RAREFY_SCIPY")])
def test_the_environment_variable(setting, words):
    code = "import rarefy.scipy as sp; sp.eye(3, format='csr').sum(0); print(sp.counts())"
    environment = os.environ | {"RAREFY_SCIPY": setting}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert words.encode() in done.stdout + done.stderr
