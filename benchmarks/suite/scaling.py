"""How time and peak memory grow when an input has ten times the entries."""

import argparse
import sys

from .options import parse
from .race import complete, generated, race
from .report import print_table

# Resident memory moves in huge pages of 2 MB, so a smaller peak gives no ratio.
MEASURABLE = 2e6


def growth(small, large):
    memory = large.peak / small.peak if small.peak >= MEASURABLE else ""
    return large.seconds / small.seconds, memory


def main():
    args = parse(argparse.ArgumentParser(description=__doc__), scale=0.5)
    small, large = (
        complete(race(generated(args.kernels, scale, first_only=True), [], args.threads, 1))
        for scale in (args.scale, args.scale * 10)
    )
    rows = [
        [
            *case,
            *(f"{size[case]['rarefy'].seconds * 1e3:.2f}" for size in (small, large)),
            *(f"{size[case]['rarefy'].peak / 1e6:.1f}" for size in (small, large)),
            *growth(small[case]["rarefy"], large[case]["rarefy"]),
            *growth(small[case]["scipy"], large[case]["scipy"]),
        ]
        for case in small
        if case in large
    ]
    print("Growth at ten times the size. SciPy's shows what leaving the caches costs anyone.\n")
    sizes = ["ms", "ms at 10x", "MB", "MB at 10x"]
    print_table(["kernel", "input", *sizes, "time", "memory", "SciPy's time", "memory"], rows)
    return int(len(rows) < len(set(args.kernels)))


if __name__ == "__main__":
    sys.exit(main())
