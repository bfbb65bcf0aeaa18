"""A little of everything that differs between platforms. CI also runs these under emulation."""

import signal
import threading

import numpy as np
import pytest
from survival.scenes import graph, press_ctrl_c, wait_for_a_kernel

import rarefy as rf
from rarefy.runtime import disk_cache, host


def test_the_machine_is_known():
    l1, l2, last = host.caches()
    assert 1 << 12 <= l1 <= l2 <= last < 1 << 32
    assert host.default_threads() >= 1 and 1 << 26 < host.memory() < 1 << 48


def test_a_sparse_product_on_threads():
    A, product = graph(), rf.kernel("C[i,j] = A[i,k] * A[k,j]", format="csr", threads=3)
    assert "threads" in product.explain(A=A)
    wanted = (A.to_scipy() @ A.to_scipy()).sorted_indices()
    for _ in range(4):  # the later calls reuse the earlier ones' memory
        got = product(A=A).to_scipy()
        for part in "indptr", "indices", "data":
            np.testing.assert_array_equal(getattr(got, part), getattr(wanted, part))


@pytest.mark.parametrize("dtype", ["complex128", "float32"])
def test_calls_to_the_c_library(dtype):
    z = np.array([0.5 + 2j, 3 - 0.25j, 1.5j + 1])
    z = (z if dtype == "complex128" else z.real).astype(dtype)
    got = rf.compute("y[i] = sin(z[i]) + z[i] ** arctan(z[i]) + hypot(abs(z[i]), 2)", z=z)
    np.testing.assert_allclose(got, np.sin(z) + z ** np.arctan(z) + np.hypot(abs(z), 2), 1e-6)


def test_ctrl_c_stops_a_kernel():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=lambda: (wait_for_a_kernel(), press_ctrl_c()), daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        rf.compute("s = sum(sin(i), i)", sizes={"i": 2**50}, threads=2)
    signal.signal(signal.SIGINT, before)


def test_the_disk_cache_trusts_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("RAREFY_CACHE_DIR", str(tmp_path / "cache"))
    for code in b"first\r\n\x1a", b"second\n":
        disk_cache.write("ab" * 32, code)
        assert disk_cache.read("ab" * 32) == code
