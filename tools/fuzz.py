"""Run random kernels against dense NumPy: `python tools/fuzz.py COUNT [FIRST_SEED]`.

Each batch runs in a child process, so that a crash or a hang is reported with its seed.
"""

import argparse
import hashlib
import itertools
import logging
import multiprocessing
import os
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from enum import Enum
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fuzzing.check import check, describe
from fuzzing.indexed import draw_indexed
from fuzzing.large import draw_large
from fuzzing.loops import draw_loops
from fuzzing.motifs import draw_motif
from fuzzing.programs import FillsDrawer, draw_case

from rarefy.compiler.schedule.rules import RULES

# Each kind of case, and its share of the seeds.
DRAWS = {
    "formula": (draw_case, 14),
    "fills": (partial(draw_case, kind=FillsDrawer), 6),
    "indexed": (draw_indexed, 9),
    "loops": (draw_loops, 8),
    "motif": (draw_motif, 62),
    "large": (draw_large, 1.2),
}
SECONDS_PER_CASE = 300  # under emulation, on a busy machine


def kind_of(seed):
    shares = [share for _, share in DRAWS.values()]
    return random.Random(f"kind {seed}").choices(list(DRAWS), shares)[0]


class Features(logging.Handler):
    """Collects the rules and the sinks of the plans that are finished."""

    def emit(self, record):
        stage, shown = record.args
        for step in shown.items if stage in ("size", "specialise") else ():
            sink = step.nest.sink
            kind = getattr(sink, "workspace", None) or getattr(sink, "memory", "")
            beside = " on a pattern" * bool(getattr(sink, "pattern", None))
            words = kind.name if isinstance(kind, Enum) else "REUSED" * bool(kind)
            self.seen |= {*step.rules, f"{type(sink).__name__} {words}{beside}".strip()}


def work(seeds, pipe):
    stages, features = logging.getLogger("rarefy.stages"), Features()
    stages.setLevel(logging.DEBUG), stages.addHandler(features)
    warnings.simplefilter("ignore")
    for seed in seeds:
        text, program, failure, features.seen = "", "", None, set()
        try:
            case = DRAWS[kind_of(seed)][0](seed)
            text, program = describe(case), case.source
            check(case)
        except Exception:
            failure = f"{text}\n{traceback.format_exc(-3)[-1200:]}"
        pipe.send((hashlib.sha256(text.encode()).digest(), program, failure, features.seen))


def outcomes(seeds):
    while seeds:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("spawn").Process(
            target=work, args=(seeds[:2000], theirs)
        )
        child.start()
        theirs.close()
        for seed in seeds[:2000]:
            seeds = seeds[1:]
            try:
                if not ours.poll(SECONDS_PER_CASE):
                    child.kill()
                yield seed, *ours.recv()
            except (EOFError, BrokenPipeError):
                child.join()
                yield seed, None, "", f"the process died with status {child.exitcode}", ()
                break
        child.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", type=int)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("--kinds", nargs="+", choices=DRAWS, default=DRAWS, help="skip the others")
    options = parser.parse_args()
    suitable = (seed for seed in itertools.count(options.first) if kind_of(seed) in options.kinds)
    seeds = list(itertools.islice(suitable, options.count))
    distinct, programs, failures = set(), set(), 0
    used = Counter({rule.name: 0 for rule in RULES})
    for done, (seed, digest, program, failure, features) in enumerate(outcomes(seeds), 1):
        distinct.add(digest), programs.add(program), used.update(features)
        if failure:
            failures += 1
            print(f"--- seed {seed}\n{failure}", flush=True)
        if done % 1000 == 0:
            print(f"{done} run, {failures} failed", flush=True)
    print("seeds that used each rule and each sink:")
    print(", ".join(f"{name} {count}" for name, count in sorted(used.items())))
    print(dict(Counter(map(kind_of, seeds))))
    print(f"{len(distinct)} distinct kernels from {len(programs)} programs, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    os.environ["MALLOC_PERTURB_"] = "165"  # glibc then dirties new memory, so unset elements show
    # These kernels would only crowd the useful ones out of the cache.
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["RAREFY_CACHE_DIR"] = os.environ.get("RAREFY_TEST_CACHE_DIR") or temporary
        sys.exit(main())
