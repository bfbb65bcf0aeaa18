"""How other libraries run each kernel, written as their users would for speed.

Each takes a kernel's name and its operands, and gives `(run, convert)`, or None if it has no
way. Only `run` is timed, and it allocates its result. `convert` makes that a NumPy or SciPy
array. Peers may leave a result unsorted, which rarefy never does.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from . import mlir as sparsifier
from .meters import best_time

# Each library's name here, and the module whose presence shows that it is installed.
MODULES = {
    "scipy": "scipy",
    "mkl": "sparse_dot_mkl",
    "graphblas": "graphblas",
    "torch": "torch",
    "spconv": "spconv",
}


def installed():
    found = [name for name, module in MODULES.items() if find_spec(module)]
    return found + ["mlir"] * sparsifier.is_installed()


def _same(result):
    return result


def _is_product(kernel):
    return kernel in ("spmv", "spmv-complex", "spgemm") or kernel.startswith("spmm")


def scipy(kernel, o):
    A = o.get("A")
    if _is_product(kernel):
        _, right = o.values()
        return lambda: A @ right, _same
    if kernel == "sddmm":
        rows = A.tocoo().row

        def sample():
            dots = np.einsum("pk,pk->p", o["U"][rows], o["V"][A.indices])
            return sp.csr_array((A.data * dots, A.indices, A.indptr), A.shape)

        return sample, _same
    if kernel == "mttkrp":
        T, (i, j, k) = o["T"], o["T"].coords
        gather = sp.csr_array((T.data, (i, np.arange(T.nnz))), (T.shape[0], T.nnz))
        return lambda: gather @ (o["B"][j] * o["C"][k]), _same
    if kernel in ("conv2d", "dualconv", "pool"):
        taps = sp.coo_array(o.get("F", np.ones((2, 2), np.float32)))
        return lambda: _shifted_sum(A, taps), _same
    return {
        "spmv-transposed": lambda: A.T @ o["x"],
        "add": lambda: A + o["B"],
        "fused": lambda: A * o["B"] + o["C"],
        "triangles": lambda: (A @ A * A).sum(),
        "transpose": lambda: A.T.tocsr(),
        "coo-to-csr": lambda: A.tocsr(),
        "csr-to-coo": lambda: A.tocoo(copy=False),
        "unsorted-to-csr": lambda: sp.csr_array((o["values"], tuple(o["coords"])), o["shape"]),
        "subm3d": lambda: _neighbour_sum(**o),
    }[kernel], _same


def _shifted_sum(image, taps):
    m, n = np.subtract(image.shape, taps.shape) + 1
    shifts = zip(*taps.coords, taps.data, strict=True)
    first, *rest = (weight * image[p : p + m, q : q + n] for p, q, weight in shifts)
    return sum(rest, first)


def _neighbour_sum(sites, shape, features, W):
    padded, total = np.add(shape, 2), np.zeros_like(features)
    keys = np.ravel_multi_index((sites + 1).T, padded)  # sorted, as the sites are
    for tap in np.ndindex(3, 3, 3):
        wanted = np.ravel_multi_index((sites + tap).T, padded)
        at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = keys[at] == wanted
        total[found] += features[at[found]] @ W[tap]
    return total


def mkl(kernel, o):
    for library in Path(sys.prefix, "lib").glob("libmkl_rt.so*"):  # where pip puts it
        os.environ.setdefault("MKL_RT", str(library))
    from sparse_dot_mkl import dot_product_mkl

    if not (_is_product(kernel) or kernel == "spmv-transposed"):
        return None
    left, right = o.values()
    left = left if _is_product(kernel) else left.T
    return lambda: dot_product_mkl(left, right), _same


def graphblas(kernel, o):
    import graphblas as gb

    def take(value):
        if sp.issparse(value):
            return gb.io.from_scipy_sparse(value)
        return (gb.Vector if value.ndim == 1 else gb.Matrix).from_dense(value)

    def convert(result):
        if not result.shape:
            return result.value or 0
        return result.to_dense(0) if result.ndim == 1 else gb.io.to_scipy_sparse(result)

    ring = gb.semiring.plus_times
    recipe = {
        "spmv": lambda A, x: A.mxv(x, ring),
        "spmv-complex": lambda A, x: A.mxv(x, ring),
        "spmv-transposed": lambda A, x: A.T.mxv(x, ring),
        "spgemm": lambda A, B: A.mxm(B, ring),
        "add": lambda A, B: A.ewise_add(B),
        "fused": lambda A, B, C: A.ewise_mult(B).new().ewise_add(C),
        "transpose": lambda A: A.T,
        "sddmm": lambda A, U, V: U.mxm(V.T, ring).new(mask=A.S).ewise_mult(A),
        "triangles": lambda A: A.mxm(A, ring).new(mask=A.S).ewise_mult(A).reduce_scalar(),
    }.get("spgemm" if kernel.startswith("spmm") else kernel)
    if recipe is None:
        return None
    arguments = [take(value) for value in o.values()]
    dense = kernel.startswith("spmm")
    return lambda: recipe(*arguments).new(), (lambda r: r.to_dense(0)) if dense else convert


def torch(kernel, o):
    import torch as th

    def take(value):
        if not sp.issparse(value):
            return th.from_numpy(value)
        parts = map(th.from_numpy, (value.indptr, value.indices, value.data))
        return th.sparse_csr_tensor(*parts, value.shape)

    def convert(result):
        if result.layout != th.sparse_csr:
            return result.numpy()
        parts = result.values(), result.col_indices(), result.crow_indices()
        return sp.csr_array(tuple(part.numpy() for part in parts), tuple(result.shape))

    def sddmm(A, U, V):
        sampled = th.sparse.sampled_addmm(A, U, V.T, beta=0)
        sampled.values().mul_(A.values())
        return sampled

    recipe = th.matmul if _is_product(kernel) else {"add": th.add, "sddmm": sddmm}.get(kernel)
    if recipe is None:
        return None
    arguments = [take(value) for value in o.values()]
    return lambda: recipe(*arguments), convert


def spconv(kernel, o):
    if kernel != "subm3d":
        return None
    import spconv.pytorch as layers
    import torch as th

    th.set_num_threads(1)  # on more threads, spconv 2.3.8 often gives a wrong answer
    layer = layers.SubMConv3d(16, 16, 3, padding=1, bias=False).eval().requires_grad_(False)
    layer.weight.copy_(th.from_numpy(o["W"]).permute(4, 0, 1, 2, 3))
    features = th.from_numpy(o["features"])
    sites = th.from_numpy(np.pad(o["sites"], ((0, 0), (1, 0)))).int().contiguous()
    return (
        lambda: layer(layers.SparseConvTensor(features, sites, list(o["shape"]), 1)),
        lambda result: result.features.numpy(),
    )


def mlir(kernel, o):
    build, CSR = sparsifier.Kernel, sparsifier.CSR
    A, *rest = arrays = list(o.values())
    convert = build.result
    match kernel:
        case "spmv":  # the better vector length depends on the matrix
            both = [build("linalg.matvec $OPERANDS", arrays, A.shape[:1], lanes=n) for n in (0, 8)]
            built = min(both, key=lambda each: best_time(each.run, 0))
        case _ if kernel.startswith("spmm"):
            built = build(
                "linalg.matmul $OPERANDS", arrays, (A.shape[0], rest[0].shape[1]), lanes=16
            )
        case "spgemm" | "add":
            name = "matmul" if kernel == "spgemm" else "add"
            built = build(f"linalg.{name} $OPERANDS", arrays, A.shape, CSR)
        case "sddmm":
            product = sparsifier.triple_product("ij,ik,jk->ij", sparsifier.REASSOCIATED_ADD)
            built = build(product, arrays, A.shape, CSR)
        case "mttkrp":
            product = sparsifier.triple_product("ijk,jr,kr->ir", sparsifier.ADD)
            built = build(product, arrays, (A.shape[0], rest[0].shape[1]), lanes=16)
        case "conv2d" | "dualconv":
            built = build("linalg.conv_2d $OPERANDS", arrays, (A.shape[0] - 2, A.shape[1] - 2), CSR)
        case "pool":
            arrays = A.tocoo().reshape((1, *A.shape, 1)), np.zeros((2, 2), A.dtype)
            shape = 1, A.shape[0] - 1, A.shape[1] - 1, 1
            built = build("linalg.pooling_nhwc_sum $OPERANDS", arrays, shape, ("compressed",) * 4)

            def convert(ran):
                return ran.result().reshape(shape[1:3])
        case _:
            return None
    return built.run, convert
