"""Gives each library the same cases, and keeps the figures of those that answer correctly."""

import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import scipy.sparse as sp

from . import inputs
from .workloads import WORKLOADS, agree, suits


@dataclass(frozen=True)
class Figures:
    seconds: float  # the best call
    first: float  # the first call, with an empty kernel cache
    operands: int  # bytes
    result: int
    answer: list[float]
    peak: float = math.nan  # bytes that a call adds to the resident memory
    first_peak: float = math.nan


def generated(kernels, scale, first_only=False):
    """Each input's name and data, with the kernels to run on it."""
    for name in inputs.GENERATORS:
        users = [k for k in kernels if name in WORKLOADS[k].inputs[: 1 if first_only else None]]
        if users:
            yield name, inputs.generate(name, scale), users


def real(kernels, folder):
    for name, A in inputs.read_folder(folder):
        yield name, A, [k for k in kernels if WORKLOADS[k].on_matrices and suits(k, A)]
    yield from generated([k for k in kernels if not WORKLOADS[k].on_matrices], 1)


def race(jobs, libraries, threads, rounds):
    """Figures by kernel and input, then by library. SciPy's answer is the reference."""
    libraries = list(dict.fromkeys(["scipy", *libraries, "rarefy"]))
    with tempfile.TemporaryDirectory() as folder:
        cases = []
        for name, data, kernels in jobs:
            sp.save_npz(path := f"{folder}/{name}.npz", data, compressed=False)
            cases += [(kernel, name, path) for kernel in kernels]
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        environment |= {f"{n}_NUM_THREADS": str(threads) for n in ("OMP", "MKL", "RAREFY")}
        environment["RAREFY_CACHE_DIR"] = f"{folder}/kernels"
        table = {c[:2]: {} for c in sorted(cases, key=lambda c: list(WORKLOADS).index(c[0]))}
        for round in range(rounds):
            for library in libraries:
                print(f"round {round + 1} of {rounds}: {library}", file=sys.stderr)
                wanted = [case for case in cases if round == 0 or library in table[case[:2]]]
                task = "time" if round else "check and time"
                for kernel, name, figures in _measure([library, wanted, task], environment):
                    _record(table[kernel, name], library, figures, f"{kernel}, {name}")
        # With one arena, glibc gives back all that was freed, and no peak can hide in it.
        environment["MALLOC_ARENA_MAX"] = "1"
        for library in ("scipy", "rarefy"):
            wanted = [case for case in cases if library in table[case[:2]]]
            for kernel, name, figures in _measure([library, wanted, "memory"], environment):
                table[kernel, name][library] = replace(table[kernel, name][library], **figures)
    return table


def _measure(request, environment):
    done = subprocess.run(
        [sys.executable, "-m", f"{__package__}.worker"],
        input=json.dumps(request),
        cwd=Path(__file__).parents[2],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        print(f"{request[0]} ended with status {done.returncode}", file=sys.stderr)
    return map(json.loads, done.stdout.splitlines())


def _record(row, library, figures, case):
    if library in row:
        row[library] = replace(row[library], seconds=min(row[library].seconds, figures["seconds"]))
    elif library == "scipy" or ("scipy" in row and agree(row["scipy"].answer, figures["answer"])):
        row[library] = Figures(**figures)
    else:
        print(f"{library} does not give SciPy's answer on {case}", file=sys.stderr)


def complete(table):
    """The rows that rarefy has. Names the others."""
    if missing := [", ".join(case) for case, row in table.items() if "rarefy" not in row]:
        print(f"FAILED: no checked answer from rarefy on {'; '.join(missing)}\n")
    return {case: row for case, row in table.items() if "rarefy" in row}
