"""The most memory that a call adds, result included, as a multiple of its result."""

import argparse
import sys
from pathlib import Path

from .options import parse
from .race import generated, race, real
from .report import print_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", type=Path, help="a folder of .mtx, .mtx.gz or .npz files")
    args = parse(parser, kernels=["spgemm"], scale=2)
    kernels, rows = args.kernels, []
    # A process for each input, so that no first call gains from an earlier one.
    for job in real(kernels, args.matrices) if args.matrices else generated(kernels, args.scale):
        for case, row in race([job], [], args.threads, 1).items():
            if "rarefy" not in row:
                return f"no checked answer from rarefy on {', '.join(case)}"
            size = row["rarefy"].result
            peaks = row["rarefy"].first_peak, row["rarefy"].peak, row["scipy"].peak
            rows.append([*case, size / 1e6, *(peak / size for peak in peaks)])
    print("Peak memory over the result's. A first call also loads its code from disk.\n")
    print_table(["kernel", "input", "result, MB", "first call", "later calls", "SciPy"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
