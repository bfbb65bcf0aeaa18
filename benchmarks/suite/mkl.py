"""MKL's inspector and executor on one thread, which its Python wrapper does not reach."""

import ctypes
import sys
from pathlib import Path

import numpy as np

_PLAIN, _CALLS = 10, 1000  # no transpose; as many calls as are promised


class _Description(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diagonal")]


def is_installed():
    return next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), None)


def _handle(matrix, hint, description):
    mkl, handle = ctypes.CDLL(str(is_installed())), ctypes.c_void_p()
    mkl.MKL_Set_Num_Threads(1)
    arrays = (matrix.indptr[:-1], matrix.indptr[1:], matrix.indices, matrix.data)
    pointers = (array.ctypes for array in arrays)
    assert not mkl.mkl_sparse_d_create_csr(ctypes.byref(handle), 0, *matrix.shape, *pointers)
    if hint:
        assert not getattr(mkl, f"mkl_sparse_set_{hint}_hint")(handle, _PLAIN, description, _CALLS)
        assert not mkl.mkl_sparse_optimize(handle)
    return mkl, handle


def solver(L, inspected):
    """`mkl_sparse_d_trsv`, after `mkl_sparse_optimize` if `inspected`."""
    lower = _Description(23, 40, 50)
    mkl, handle = _handle(L, "sv" * inspected, lower)

    def solve(b):
        x, one = np.empty_like(b), ctypes.c_double(1)
        assert not mkl.mkl_sparse_d_trsv(_PLAIN, one, handle, lower, b.ctypes, x.ctypes)
        return x

    return solve


def product(A):
    """`mkl_sparse_d_mv`, after `mkl_sparse_optimize`."""
    general = _Description(20, 0, 0)
    mkl, handle = _handle(A, "mv", general)

    def multiply(x):
        y, (one, zero) = np.empty(A.shape[0]), map(ctypes.c_double, (1, 0))
        assert not mkl.mkl_sparse_d_mv(_PLAIN, one, handle, general, x.ctypes, zero, y.ctypes)
        return y

    return multiply
