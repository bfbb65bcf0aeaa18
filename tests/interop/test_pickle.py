import copy
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rarefy as rf

DENSE = np.array([[0, 2, 0, 0], [3, 0, 0, 4], [0, 0, 0, 0]], np.float32)
FORMATS = [
    *("csr", "dcsc", "coo", "dense", rf.bsr(2, 2), rf.Format("csr", crd_width=8)),
    "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])",
    ("dense", "loose_compressed"),
]


@pytest.mark.parametrize("format", FORMATS, ids=str)
def test_protocol_5_copies_nothing(format):
    tensor, buffers = rf.asarray(DENSE, format).with_fill_value(np.inf), []
    stream = pickle.dumps(tensor, 5, buffer_callback=buffers.append)
    back = pickle.loads(stream, buffers=buffers)
    assert (back.format, back.shape, back.fill_value) == (tensor.format, (3, 4), np.inf)
    pairs = zip(back._storage.arrays(), tensor._storage.arrays(), strict=True)
    assert all(np.shares_memory(a, b) and np.array_equal(a, b) for a, b in pairs)


@pytest.mark.parametrize("thing", [rf.eye(2), rf.bsr(2, 3), rf.Format("coo", 64)], ids=repr)
def test_a_pickle_names_nothing_private(thing):
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(thing, 4))]
    assert {w for w in words if isinstance(w, str) and w.startswith("rarefy")} == {"rarefy"}
    assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)


def test_copies_are_independent():
    tensor = rf.asarray(DENSE, "csr")
    for other in (copy.deepcopy(tensor), tensor.copy()):
        other.values[:] = 9
        np.testing.assert_array_equal(tensor.to_numpy(), DENSE)


def test_a_pickle_from_the_first_release_opens():
    tensor, format = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    assert (tensor.format, format) == (rf.Format("csr"), rf.bsr(2, 3))
    np.testing.assert_array_equal(tensor.to_numpy(), np.where(DENSE, DENSE, np.inf))


def test_kernels_from_the_first_release_open_in_a_fresh_process():
    path = Path(__file__).with_name("released-kernels.pickle")
    script = "import pickle, sys; print(pickle.loads(open(sys.argv[1], 'rb').read())[0])"
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == "<rarefy kernel: y(A, x)>"

    product, scaled, update, traced, sums = pickle.loads(path.read_bytes())
    A, x = rf.asarray(DENSE, "csr"), np.arange(4.0)
    np.testing.assert_array_equal(product(A=A, x=x), DENSE @ x)
    C = pickle.loads(pickle.dumps(scaled))(A=A, x=x)
    assert (C.format, C.dtype) == (rf.Format("dcsr"), np.float32)
    wanted = np.triu(DENSE) * (DENSE + 1.5).max(1, keepdims=True) + DENSE * x
    np.testing.assert_array_equal(C.to_numpy(), wanted)
    np.testing.assert_array_equal(update(A=A, x=x.copy()), x + DENSE.sum(0))
    np.testing.assert_allclose(traced(A).to_numpy(), np.tanh(DENSE), 1e-6)
    np.testing.assert_array_equal(sums(A=A), DENSE.sum(1))


def test_a_kernel_keeps_its_options_and_names_nothing_private():
    kernel = rf.kernel("B[i,j] = A[i,j] - 2", format="dcsc", dtype="int16", prune=True, threads=3)
    for thing in (kernel, rf.jit(np.tanh)):
        words = [word for _, word, _ in pickletools.genops(pickle.dumps(thing, 4))]
        assert {w for w in words if isinstance(w, str) and w.startswith("rarefy")} == {"rarefy"}
    B = pickle.loads(pickle.dumps(kernel))(A=rf.asarray(DENSE, "csr"))
    assert (B.format, B.dtype, B.nnz) == (rf.Format("dcsc"), np.int16, 3)
