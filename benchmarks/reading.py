"""Time `rf.read` into CSR beside SciPy's `mmread` and `tocsr`.

    python benchmarks/reading.py G3_circuit.mtx.gz

A gzipped file is timed as it is and unpacked. With no file, a symmetric one is generated.
"""

import argparse
import gzip
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

import rarefy as rf


def generate(path, side=1_000_000):
    values = np.random.default_rng(0).random((3, side)).round(6)
    lower = scipy.sparse.dia_array((values, [0, -1, -1000]), shape=(side, side))
    scipy.io.mmwrite(path, lower.tocsc(), symmetry="symmetric")
    return path


def compare(path, repeats):
    """The best time of each reader. They take turns, so that both meet the same noise."""
    readers = (lambda: rf.read(path, "csr"), lambda: scipy.io.mmread(path).tocsr())
    ours, theirs = (reader() for reader in readers)
    if ours.nnz != theirs.nnz or (ours.to_scipy() != theirs).nnz:
        raise SystemExit(f"{path}: the two readers disagree")
    del ours, theirs
    best = [np.inf, np.inf]
    for _ in range(repeats):
        for n, reader in enumerate(readers):
            start = time.perf_counter()
            reader()
            best[n] = min(best[n], time.perf_counter() - start)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="Matrix Market coordinate files")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--limit", type=float, help="fail if a ratio is above this")
    options = parser.parse_args()
    ratios = []
    print(f"{'file':<28}{'rarefy':>10}{'SciPy':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for given in options.files or [generate(Path(folder, "generated.mtx"))]:
            paths = [given]
            if given.suffix == ".gz":
                paths.append(Path(folder, given.stem))
                with gzip.open(given) as packed, paths[1].open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            for path in paths:
                ours, theirs = compare(path, options.repeats)
                ratios.append(ours / theirs)
                print(f"{path.name:<28}{ours:>9.3f}s{theirs:>9.3f}s{ratios[-1]:>8.2f}")
    if options.limit and max(ratios) > options.limit:
        raise SystemExit(f"a ratio is above {options.limit}")


if __name__ == "__main__":
    main()
