"""Runs one side of one program, in a process that has not imported rarefy."""

import pickle
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np


def main(name, side, repeats, output):
    warnings.simplefilter("ignore")
    program = import_module(f"{__package__}.{name}")
    given, times = program.setup(), []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        answers = getattr(program, side)(*given)
        times.append(time.perf_counter() - start)
    arrays = {key: np.asarray(value, np.float64) for key, value in answers.items()}
    Path(output).write_bytes(pickle.dumps((times, arrays)))


if __name__ == "__main__":
    main(*sys.argv[1:])
