"""Each kernel's speed-up over one thread, at each power of two up to this machine's cores.

    python -m benchmarks.threads [KERNEL ...]

The inputs are those of `many_cores`. Every result is compared with the one-thread result.
"""

import os
import sys

from rarefy.runtime.host import default_threads

from .many_cores import KERNELS, cases
from .suite.meters import best_time, copy_bandwidth
from .suite.workloads import agree, fingerprint


def main(*wanted):
    counts = [1 << n for n in range(default_threads().bit_length())]
    print(f"| Kernel | ms on one thread | {' | '.join(map(str, counts[1:]))} |")
    print("|---" + "|--:" * len(counts) + "|")
    for name, prepare in cases(wanted or KERNELS):
        times, answers = [], []
        for threads in counts:
            os.environ["RAREFY_NUM_THREADS"] = str(threads)
            run, plain = prepare()
            answers.append(fingerprint(plain(run())))
            if not agree(answers[0], answers[-1]):
                sys.exit(f"{name}: {threads} threads give another answer")
            times.append(best_time(run, 0.25))
        row(name, f"{1e3 * times[0]:.1f}", times)
    rates = [copy_bandwidth(threads) for threads in counts]
    row("A large copy in NumPy", f"{rates[0] / 1e9:.0f} GB/s", [1 / rate for rate in rates])


def row(name, first, times):
    speed_ups = " | ".join(f"{times[0] / seconds:.1f}" for seconds in times[1:])
    print(f"| {name} | {first} | {speed_ups} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
