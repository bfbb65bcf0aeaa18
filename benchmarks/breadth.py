"""Kernels one step away from the usual ones, each beside the library that a user would pick.

    python -m benchmarks.breadth [--matrices FOLDER] [CASE ...]

All run on one thread. A case whose peer is not installed is left out.
"""

import os

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "RAREFY")}

import argparse
import ctypes
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import rarefy as rf

from .suite import inputs, mkl
from .suite.meters import by_turns

TWO_OF_FOUR = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4]), crdWidth = 8"
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def pruned(*shape):
    return normal(*shape) * (rng.random(shape) < 0.1)


def dense_products():
    product = rf.kernel("C[i,j] = A[i,k] * B[k,j]")
    for side in (1000, 1024):
        A, B = normal(side, side), normal(side, side)
        yield f"Dense, {side} a side", "BLAS", lambda: A @ B, lambda: product(A=A, B=B)
    A = normal(1024, 1024) * np.kron(rng.random((64, 64)) < 0.25, np.ones((16, 16), bool))
    S = rf.asarray(A, rf.bsr(16, 16))
    yield "A quarter of the 16x16 blocks", "dense BLAS", lambda: A @ B, lambda: product(A=S, B=B)


def two_of_four():
    product = rf.kernel("y[i] = W[i,j] * x[j]")
    for side in (1024, 4096):
        kept = rng.random((side, side // 4, 4)).argsort() < 2
        W, x = normal(side, side) * kept.reshape(side, side), normal(side)
        S = rf.asarray(W, TWO_OF_FOUR)
        label = f"2:4 times a vector, {side} a side, in {S.nbytes / W.nbytes:.1%} of the bytes"
        yield label, "dense BLAS", lambda: W @ x, lambda: product(W=S, x=x)


def layouts():
    W, X = rf.asarray(pruned(1536, 384), "csr"), normal(128, 384)
    last, first = (
        rf.kernel(f"Y[{o}] = W[o,i] * X[{i}]") for o, i in (("o,b", "i,b"), ("b,o", "b,i"))
    )
    T = X.T.copy()
    label = "A layer pruned to 90%, with `X[b,i]`"
    yield label, "`X[i,b]`", lambda: last(W=W, X=T).T, lambda: first(W=W, X=X)


def quantised():
    if not find_spec("torch"):
        return
    import torch

    W = (pruned(1536, 384) * 30).clip(-127, 127).astype(np.int8)
    S, dense = rf.asarray(W, "csr"), torch.from_numpy(W)
    layer = rf.kernel("Y[b,o] = W[o,i] * X[b,i]", dtype=np.int32).bind(W=S)
    for batch in (1, 128):
        X = rng.integers(-127, 128, (batch, 384), np.int8)
        T, label = torch.from_numpy(X), f"The same in int8, batch {batch}"
        yield label, "PyTorch, dense", lambda: torch._int_mm(T, dense.T), lambda: layer(X=X)


def filters():
    if not find_spec("torch"):
        return
    import torch

    convolve = rf.kernel("O[o,i,j] = F[o,c,p,q] * I[c,i+p,j+q]", format="dense")
    for channels, side in ((64, 56), (128, 28), (256, 14)):
        F, image = pruned(channels, channels, 3, 3), normal(channels, side + 2, side + 2)
        bound = convolve.bind(F=rf.asarray(F, "csf"))
        given = torch.from_numpy(image)[None], torch.from_numpy(F)
        yield (
            f"A 3x3 filter pruned to 90%, {channels} channels of {side}x{side}",
            "PyTorch, dense",
            lambda: torch.nn.functional.conv2d(*given)[0],
            lambda: bound(I=image),
        )


def emitted():
    if not shutil.which("cc"):
        return
    W, X = rf.asarray(pruned(1536, 384), "csr"), normal(384, 128)
    layer = rf.kernel("Y[o,b] = W[o,i] * X[i,b]")
    with tempfile.TemporaryDirectory() as folder:
        build = [
            "cc",
            "-O3",
            "-march=native",
            "-shared",
            "-fPIC",
            "-o",
            f"{folder}/k.so",
            "-xc",
            "-",
        ]
        subprocess.run(build, input=layer.emit("c", W=W, X=X), text=True, check=True)
        library = ctypes.CDLL(f"{folder}/k.so")
    arrays = W.positions(1), W.coordinates(1), W.values, X
    given, made = np.array([(a.ctypes.data, a.size) for a in arrays]), np.zeros(2, np.int64)

    def run():
        library.free(ctypes.c_void_p(int(made[0])))
        assert not library.rarefy_kernel(given.ctypes, made.ctypes)
        start = ctypes.cast(int(made[0]), ctypes.POINTER(ctypes.c_float))
        return np.ctypeslib.as_array(start, (1536, 128))

    yield '`emit("c")` of a pruned layer', "the JIT", lambda: layer(W=W, X=X), run


def small_operand():
    S, x = sp.random_array((30, 30), density=0.2, format="csr", rng=rng), rng.random(30)
    product = rf.kernel("y[i] = A[i,j] * x[j]")
    yield (
        "A 30x30 SciPy operand, passed directly",
        "SciPy",
        lambda: S @ x,
        lambda: product(A=S, x=x),
    )


def on_a_matrix(S):
    A, (m, n) = rf.asarray(S.copy()), S.shape
    yield "`A ** 1.5`", lambda: S**1.5, lambda: A**1.5
    by_columns, listed = S.tocsc().tocoo(), A.asformat("coo")
    coords, values = np.stack(by_columns.coords), by_columns.data
    yield (
        "Coordinates in column order to CSR",
        lambda: sp.csr_array((values, tuple(coords)), S.shape),
        lambda: rf.from_coords(coords, values, S.shape, "csr"),
    )
    yield "COO to CSC", S.tocoo().tocsc, lambda: listed.asformat("csc")
    T, U = (S[np.roll(np.arange(m), shift)] for shift in (1, 2))
    three, B, C = rf.kernel("D[i,j] = A[i,j] + B[i,j] + C[i,j]"), rf.asarray(T), rf.asarray(U)
    yield "`A + B + C`", lambda: S + T + U, lambda: three(A=A, B=B, C=C)
    X = rng.random((16, m))
    yield "16 dense rows times CSR", lambda: X @ S, lambda: X @ A
    if mkl.is_installed():
        x, bound = rng.random(n), rf.kernel("y[i] = A[i,j] * x[j]").bind(A=A)
        optimised = mkl.product(S)
        yield (
            "Bound SpMV, beside MKL after `mkl_sparse_optimize`",
            lambda: optimised(x),
            lambda: bound(x=x),
        )
    rows, kept, seen = rng.permutation(m)[: m // 2], rng.random(m) < 0.5, rng.random(n) < 0.5
    points = rng.integers(m, size=200_000), rng.integers(n, size=200_000)
    keys = {
        "rows": (rows, ...),
        "mask": (kept, ...),
        ":, mask": (..., seen),
        "rows, columns": points,
    }
    for name, key in keys.items():
        yield f"`A[{name}]`", lambda: S[key], lambda: A[key]
        yield "The same on CSC", lambda: S.T[key[::-1]], lambda: A.T[key[::-1]]


def speed_up(theirs, ours):
    wanted, found = theirs(), ours()
    if isinstance(found, rf.Tensor):
        found = found.to_scipy() if sp.issparse(wanted) else found.to_numpy()
    wanted = wanted if sp.issparse(wanted) else np.asarray(wanted)
    assert abs(found - wanted).max() <= 1e-4 * abs(wanted).max()
    peer, own = by_turns(theirs, ours, seconds=0.8)
    return f"{peer / own:.2f} ({1e3 * own:.3g} ms)"


def main():
    fixed = dense_products, two_of_four, layouts, quantised, filters, emitted, small_operand
    cases = {case.__name__: case for case in fixed}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=[*cases, "matrices"], help=", ".join(cases))
    parser.add_argument("--matrices", type=Path, help="a folder of .mtx, .mtx.gz or .npz files")
    arguments = parser.parse_args()
    print("| Case | Peer | Speed-up, and rarefy's time |\n|---|---|--:|")
    for name in filter(cases.__contains__, arguments.cases):
        for label, peer, *calls in cases[name]():
            print(f"| {label} | {peer} | {speed_up(*calls)} |", flush=True)
    if "matrices" in arguments.cases:
        generated = (
            (name, inputs.generate(name)) for name in ("local", "social", "blocks", "cube")
        )
        table = {}
        for name, S in inputs.read_folder(arguments.matrices) if arguments.matrices else generated:
            table[name] = [(label, speed_up(*calls)) for label, *calls in on_a_matrix(abs(S))]
        print(f"\n| Beside SciPy | {' | '.join(table)} |\n|---|{'--:|' * len(table)}")
        for row in zip(*table.values(), strict=True):
            print(f"| {row[0][0]} | {' | '.join(cell for _, cell in row)} |")


if __name__ == "__main__":
    main()
