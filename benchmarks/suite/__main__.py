"""Time rarefy beside the peers that are installed, check the answers, and draw a chart.

Other commands, each run as `python -m benchmarks.suite.NAME`: startup, overhead, scaling, memory.
"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from . import peers, report
from .meters import copy_bandwidth
from .options import parse
from .race import complete, generated, race, real


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrices", type=Path, help="a folder of .mtx, .mtx.gz or .npz files")
    parser.add_argument("--peers", nargs="+", choices=peers.installed(), default=peers.installed())
    parser.add_argument("--rounds", type=int, default=2, help="the best time of all counts")
    parser.add_argument("--chart", type=Path, default=Path("build/speedups.png"))
    args = parse(parser)
    if args.matrices and not args.matrices.is_dir():
        parser.error(f"{args.matrices} is not a folder")

    kernels = args.kernels
    jobs = real(kernels, args.matrices) if args.matrices else generated(kernels, args.scale)
    everything = race(jobs, args.peers, args.threads, args.rounds)
    if not (table := complete(everything)):
        sys.exit("nothing was measured")
    report.print_times(table)
    report.print_bandwidth(table, copy_bandwidth(args.threads))
    report.print_costs(table)
    report.print_summary(table, args.threads)
    if find_spec("matplotlib"):
        from .chart import draw

        draw(table, args.threads, args.chart)
        print(f"The chart is in {args.chart}")
    else:
        print('For a chart, run pip install ".[plot]"')
    return int(len(table) < len(everything))


if __name__ == "__main__":
    sys.exit(main())
