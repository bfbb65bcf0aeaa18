"""The code that a GPU would get assembles, which needs NVIDIA's assembler but no GPU."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import rarefy as rf
from rarefy.runtime.cuda import driver
from rarefy.runtime.cuda.ptx import ARCHITECTURE, ptx_of

RNG = np.random.default_rng(0)


@pytest.fixture
def assembled(card, tmp_path):
    """Runs a kernel, and gives the PTX of all that the card has been given so far."""
    if isinstance(card, driver.Card):
        pytest.skip("a real card assembles all that it runs")
    finder = pytest.importorskip("cuda.pathfinder")
    compiler = finder.find_nvidia_binary_utility("nvcc")  # older finders do not know ptxas
    if not (assembler := shutil.which("ptxas", path=compiler and os.path.dirname(compiler))):
        pytest.skip("this needs ptxas")

    def run(source, **operands):
        start = len(card.functions)
        rf.compute(source, **{n: rf.asarray(o).to_device("cuda") for n, o in operands.items()})
        listings = list(map(ptx_of, card.functions[start:]))
        for listing in listings:
            (path := tmp_path / "kernel.ptx").write_bytes(listing)
            command = [assembler, f"-arch={ARCHITECTURE}", path, "-o", tmp_path / "kernel.cubin"]
            subprocess.run(command, check=True)
        return b"".join(listings).decode()

    return run


def matrix(dtype):
    return rf.random((300, 300), 0.05, "csr", dtype=dtype, rng=0)


def test_dense_rows_are_read_sixteen_bytes_at_a_time(assembled):
    X = RNG.random((300, 32), np.float32)
    text = assembled("C[i,j] = A[i,j] * X[i,k] * X[j,k]", A=matrix("f4"), X=X)
    assert "ld.global.nc.v4" in text and "shfl.sync" in text and ".local" not in text


def test_a_scatter_with_a_library_function_assembles(assembled):
    text = assembled("y[j] = sum(sin(A[i,j]) * x[i], i)", A=matrix("f4"), x=np.ones(300, "f4"))
    assert "add.f64" in text and ".extern" not in text


def test_a_sparse_result_assembles(assembled):
    assert assembled("C[i,j] = A[i,k] * A[k,j]", A=matrix("c8")).count(".entry") >= 2
