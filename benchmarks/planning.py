"""Time what planning adds: to a call on new shapes, and to the first result of a large program.

python benchmarks/planning.py shapes
python benchmarks/planning.py programs
"""

import argparse
import os
import statistics
import string
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

import rarefy as rf

rng = np.random.default_rng(0)


def shapes(calls=300, entries=10_000):
    """Each round meets `calls` shapes for the first time, and then the same operands again."""
    product = rf.kernel("Y[i,k] = A[i,j] * X[j,k]")

    def operands(width):
        rows, columns = map(int, rng.integers(600, 2000, 2))
        A = rf.random((rows, columns), entries / rows / columns, "csr", rng=rng)
        return {"A": A, "X": rng.random((columns, width))}

    def microseconds(cases):
        start = time.perf_counter()
        for case in cases:
            product(**case)
        return 1e6 * (time.perf_counter() - start) / len(cases)

    print("| Columns | New shapes, µs | Repeated, µs | Ratio |\n|--:|--:|--:|--:|")
    for width in (16, 32, 64):
        microseconds([operands(width)] * 2000)  # one shape, until its code is the best
        rounds = []
        for _ in range(5):
            cases = [operands(width) for _ in range(calls)]
            # A binding is kept from its second call on, so the third is the repeated one.
            rounds.append([microseconds(cases) for _ in range(3)][::2])
        new, repeated = np.median(rounds, axis=0)
        ratios = [a / b for a, b in rounds]
        spread = f"{statistics.median(ratios):.2f} (first round {ratios[0]:.2f})"
        print(f"| {width} | {new:.0f} | {repeated:.0f} | {spread} |")


def matrix(format="csr"):
    return rf.random((200, 200), 0.03, format, rng=rng)


def ring():
    letters = string.ascii_lowercase[:12]
    pairs = (a + b for a, b in zip(letters, letters[1:] + "a", strict=True))
    return partial(rf.einsum, ",".join(pairs) + "->", *(matrix() for _ in letters))


def einsum():
    subscripts = "abc,cde,efg,gha,bdi,fhj,ijk->k"
    return partial(rf.einsum, subscripts, *(rf.random((4,) * 3, 0.5, rng=rng) for _ in range(7)))


def chain():
    lines = (f"t{n + 1}[i] = A[i,j] * t{n}[j]" for n in range(200))
    return partial(rf.compute, "\n".join(lines), A=matrix(), t0=rng.random(200))


def wheres():
    text = "A0[i,j]"
    for n in range(1, 31):
        text = f"where(A{n}[i,j] > 0.5, A{n}[i,j], {text})"
    return partial(rf.compute, f"C[i,j] = {text}", **{f"A{n}": matrix() for n in range(31)})


def longest():
    lines = (f"t{n + 1}[i] = tanh(sum(A[i,j] * t{n}[j], j)) + t{n}[i]" for n in range(1000))
    return partial(rf.compute, "\n".join(lines), A=matrix(), t0=rng.random(200))


def widest():
    text = " + ".join(f"A{n}[i,k] * A{n + 1}[k,j]" for n in range(0, 60, 2))
    operands = {f"A{n}": matrix(("csr", "csc")[n % 2]) for n in range(60)}
    return partial(rf.compute, f"C[i,j] = {text}", **operands)


PROGRAMS = {
    "A ring of 12 matrices": ring,
    "An einsum of 7 tensors with sides of 4": einsum,
    "A chain of 200 products": chain,
    "30 nested `where`": wheres,
    "A sum of 30 products": widest,
    "1,000 statements, which is the limit": longest,
}


def programs():
    print("| Program | Empty cache, s | Next process, s |\n|---|--:|--:|")
    for name in PROGRAMS:
        with tempfile.TemporaryDirectory() as cache:
            run = partial(
                subprocess.check_output,
                [sys.executable, __file__, "programs", "--only", name],
                env=os.environ | {"RAREFY_CACHE_DIR": cache},
            )
            print(f"| {name} | {float(run()):.2f} | {float(run()):.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["shapes", "programs"])
    parser.add_argument("--only", choices=PROGRAMS, help="time one program in this process")
    args = parser.parse_args()
    if args.only:
        call, start = PROGRAMS[args.only](), time.perf_counter()
        call()
        print(time.perf_counter() - start)
    else:
        {"shapes": shapes, "programs": programs}[args.what]()


if __name__ == "__main__":
    main()
