"""Time whole programs in rarefy beside the libraries that their users have today.

Each program has `setup()`, and `peer` and `rarefy`, whose answers must agree. The peer gets its
best warm run. rarefy pays for its import, planning and compiling.
"""

import argparse
import os
import pickle
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

from rarefy.runtime.host import default_threads

from .data import FOLDER

# Each program, and what its peer needs besides SciPy.
PROGRAMS = {
    "bags": "torch",
    "cells": "scipy",
    "fem": "pyamg",
    "gnn": "torch",
    "graphs": "graphblas",
    "neighbours": "sparse_dot_topn",
    "pruned": "torch",
    "tensors": "opt_einsum",
    "unchanged": "sklearn",
    "unet": "torch",
}
STATES = "Empty cache", "Next process", "Second run in a process"


def launch(name, side, repeats, folder):
    output = Path(folder, "run.pickle")
    command = [sys.executable, "-m", f"{__package__}.worker", name, side, str(repeats), output]
    environment = os.environ | {"RAREFY_CACHE_DIR": f"{folder}/cache"}
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True)
    return pickle.loads(output.read_bytes())


def race(name):
    """The peer's seconds, and rarefy's speed-up in each state."""
    with tempfile.TemporaryDirectory() as folder:
        peer, expected = launch(name, "peer", 2, folder)
        runs = [launch(name, "rarefy", repeats, folder) for repeats in (1, 2, 2)]
    for _, answers in runs:
        for key, wanted in expected.items():
            found = answers[key]
            if (
                found.shape != wanted.shape
                or not abs(found - wanted).max() <= 2e-3 * abs(wanted).max()
            ):
                sys.exit(f"{name}: rarefy and its peer disagree on {key}")
    (first,), *later = (times for times, _ in runs)
    return min(peer), [min(peer) / ours for ours in (first, *map(min, *later))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=PROGRAMS, help=", ".join(PROGRAMS))
    parser.add_argument("--threads", type=int, default=default_threads())
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder with any of social.mtx, roads.mtx, scan.tns and events.tns",
    )
    args = parser.parse_args()
    if unknown := set(args.programs) - set(PROGRAMS):
        parser.error(f"there is no program {unknown.pop()}; choose from {', '.join(PROGRAMS)}")
    if args.data:
        if not args.data.is_dir():
            parser.error(f"{args.data} is not a folder")
        os.environ[FOLDER] = str(args.data.resolve())
    for library in ("OMP", "MKL", "OPENBLAS", "RAREFY"):
        os.environ[f"{library}_NUM_THREADS"] = str(args.threads)

    print(f"| Program | Peer, s | {' | '.join(STATES)} |\n|---|--:|--:|--:|--:|")
    rows = []
    for name in args.programs:
        if not find_spec(PROGRAMS[name]):
            print(f"| {name} | needs {PROGRAMS[name]} | | | |")
            continue
        seconds, speed_ups = race(name)
        rows.append(speed_ups)
        print(
            f"| {name} | {seconds:.2f} | {' | '.join(f'{x:.2f}' for x in speed_ups)} |", flush=True
        )
    if rows:
        means = (f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
        print(f"| Geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
