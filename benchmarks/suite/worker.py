"""Measures one library, in a process of its own: idle thread pools spin, and would slow others."""

import json
import sys
import warnings
from functools import lru_cache

import scipy.sparse as sp

from . import peers
from .meters import best_time, peak, timed
from .subject import rarefy
from .workloads import fingerprint, operands, stored_bytes

SECONDS_PER_CASE = 0.08

load = lru_cache(maxsize=1)(sp.load_npz)


def check(given, run, convert):
    first, result = timed(run)
    result = convert(result)
    return {
        "first": first,
        "answer": fingerprint(result),
        "operands": sum(map(stored_bytes, given.values())),
        "result": stored_bytes(result),
    }


def measure(library, kernel, path, task):
    given = operands(kernel, load(path))
    entry = (rarefy if library == "rarefy" else getattr(peers, library))(kernel, given)
    if entry is None:
        return None
    run, _ = entry
    if task == "memory":
        return {"first_peak": peak(run), "peak": peak(run)}
    figures = check(given, *entry) if task == "check and time" else {}
    return figures | {"seconds": best_time(run, SECONDS_PER_CASE)}


def main():
    warnings.simplefilter("ignore")
    library, cases, task = json.load(sys.stdin)
    for kernel, name, path in cases:
        try:
            figures = measure(library, kernel, path, task)
        except Exception as error:  # one failure must not hide the other cases
            print(f"{library} failed on {kernel}, {name}: {error!r:.200}", file=sys.stderr)
        else:
            if figures:
                print(json.dumps([kernel, name, figures]), flush=True)


if __name__ == "__main__":
    main()
