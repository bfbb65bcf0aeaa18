"""cuSPARSE, called directly on PyTorch's tensors, as the peer of `gpu.py`.

Each function yields one call for each of the library's algorithms, prepared ahead of time.
"""

import ctypes
from ctypes import byref, c_double, c_float, c_int64, c_size_t, c_void_p

import torch
from cuda.pathfinder import load_nvidia_dynamic_lib

LIBRARY = ctypes.CDLL(load_nvidia_dynamic_lib("cusparse").abs_path)
INDEX_32, ROW_MAJOR, PLAIN, TRANSPOSED = 2, 2, 0, 1
TYPES = {torch.float32: (0, c_float), torch.float64: (1, c_double)}


def call(name, *args):
    pointers = (c_void_p(a.data_ptr()) if isinstance(a, torch.Tensor) else a for a in args)
    if status := getattr(LIBRARY, f"cusparse{name}")(*pointers):
        raise RuntimeError(f"cusparse{name} gave {status}")


def made(name, *args):
    call(f"Create{name}", byref(handle := c_void_p()), *args)
    return handle


def sparse(A, values):
    sizes = map(c_int64, (*A.shape, len(values)))
    buffers = A.crow_indices(), A.col_indices(), values
    return made("Csr", *sizes, *buffers, INDEX_32, INDEX_32, 0, TYPES[A.dtype][0])


def dense(X):
    if X.ndim == 1:
        return made("DnVec", c_int64(len(X)), X, TYPES[X.dtype][0])
    return made("DnMat", *map(c_int64, (*X.shape, X.shape[1])), X, TYPES[X.dtype][0], ROW_MAJOR)


def prepared(name, modes, first, second, result, out, algorithm):
    code, number = TYPES[out.dtype]
    handle, size = made(""), c_size_t()
    args = (
        handle,
        *modes,
        byref(number(1)),
        first,
        second,
        byref(number(0)),
        result,
        code,
        algorithm,
    )
    call(f"{name}_bufferSize", *args, byref(size))
    room = torch.empty(size.value + 16, dtype=torch.uint8, device="cuda")
    call(f"{name}_preprocess", *args, room)

    def run():
        call("SetStream", handle, c_void_p(torch.cuda.current_stream().cuda_stream))
        call(name, *args, room)
        return out

    return run


def spmv(A, x):
    for algorithm in (2, 3):
        y = x.new_zeros(A.shape[0])
        yield prepared("SpMV", [PLAIN], sparse(A, A.values()), dense(x), dense(y), y, algorithm)


def spmm(A, B):
    for algorithm in (4, 6, 12):
        C = B.new_zeros(A.shape[0], B.shape[1])
        yield prepared("SpMM", [PLAIN] * 2, sparse(A, A.values()), dense(B), dense(C), C, algorithm)


def sddmm(A, U, V):
    """It does not multiply by the entries of A."""
    values = torch.zeros_like(A.values())
    yield prepared("SDDMM", [PLAIN, TRANSPOSED], dense(U), dense(V), sparse(A, values), values, 0)
