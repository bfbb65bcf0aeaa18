"""Run the fuzzer's kernels on a GPU: `python tools/fuzz_gpu.py COUNT [FIRST_SEED]`.

With `--emulate`, a CPU runs each grid warp by warp. With `--jobs 1` there is no child process,
as `compute-sanitizer` likes it.
"""

import argparse
import multiprocessing
import sys
import traceback
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fuzzing.check import check, describe
from fuzzing.indexed import draw_indexed
from fuzzing.large import draw_large
from fuzzing.programs import draw_case
from gpu.cases import Refused, check_on_gpu, draw_gpu_case

from rarefy.runtime.cuda import driver

DRAWS = {"formula": draw_case, "indexed": draw_indexed, "large": draw_large}


def passes_on_cpu(draw, seed):
    try:
        check(draw(seed))
    except Exception:
        return False
    return True


def outcome(emulate, draw, seed):
    warnings.simplefilter("ignore")
    if emulate:
        from gpu.emulator import emulated

        driver.card = emulated
    try:
        case = draw_gpu_case(seed, draw)
    except np.exceptions.DTypePromotionError:
        return "not drawn, as this NumPy cannot mix its types"
    try:
        check_on_gpu(case)
    except Refused as refusal:
        return f"refused: {refusal}"
    except Exception:
        print(f"--- seed {seed}\n{describe(case)}\n{traceback.format_exc(-3)[-1200:]}", flush=True)
        return "failed" if passes_on_cpu(draw, seed) else "failed, and on the CPU too"
    return "matched"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("--kind", choices=DRAWS, default="formula")
    parser.add_argument("--jobs", type=int, default=1, help="processes that share the card")
    parser.add_argument("--emulate", action="store_true")
    options = parser.parse_args()
    seeds, run = (
        range(options.first, options.first + options.count),
        partial(outcome, options.emulate, DRAWS[options.kind]),
    )
    if options.jobs == 1:
        counts = Counter(map(run, seeds))
    else:
        with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
            counts = Counter(pool.map(run, seeds, chunksize=4))
    for what, count in counts.most_common():
        print(f"{count:>6} {what}")
    return int(any(what.startswith("failed") for what in counts))


if __name__ == "__main__":
    sys.exit(main())
