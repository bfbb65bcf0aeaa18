"""Reads damaged files of every type, and reports each that gives anything but a RarefyError.

    python tools/fuzz_files.py --seconds 600

The reading happens in a child process, so that a crash or a hang is reported with its seed.
`--start SEED --seconds 0` runs that one case again.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from fuzzing import files

PATIENCE = 20  # seconds for one file


def serve(pipe, folder):
    while True:
        name, data, dtype = pipe.recv()
        (path := Path(folder, name)).write_bytes(data)
        try:
            pipe.send("read" if files.is_read(path, dtype) else "refused")
        except Exception:
            traceback.print_exc()
            pipe.send("bare exception")


def outcomes(folder, seed):
    samples = files.samples()
    while True:
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.Process(target=serve, args=(theirs, folder), daemon=True)
        child.start()
        theirs.close()
        outcome = None
        while outcome not in ("crash", "hang"):
            ours.send(case := files.case(samples, seed))
            try:
                outcome = ours.recv() if ours.poll(PATIENCE) else "hang"
            except EOFError:
                outcome = "crash"
            yield seed, case[0], outcome
            seed += 1
        child.kill()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    counts, end = Counter(), time.monotonic() + options.seconds
    with tempfile.TemporaryDirectory() as folder:
        for seed, name, outcome in outcomes(folder, options.start):
            counts[outcome] += 1
            if outcome not in ("read", "refused"):
                print(f"seed {seed}, {name}: {outcome}", flush=True)
            if time.monotonic() > end:
                break
    print(", ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common()))
    return not counts.keys() <= {"read", "refused"}


if __name__ == "__main__":
    sys.exit(main())
