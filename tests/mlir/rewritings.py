"""Run every program in `programs/` as mlir-opt rewrites it: python -m mlir.rewritings

Run this from tests/, with mlir-opt and mlir-runner on the PATH. Some programs have an oracle
because MLIR's loops for them are wrong. Those loops must then print here what they print in MLIR.
"""

import collections
import contextlib
import io
import os
import subprocess
import sys
from unittest import mock

from mlir.regenerate import PROGRAMS, directive, environment, run_with_mlir, without_addresses

import rarefy as rf

REWRITINGS = {
    "generic": "--mlir-print-op-generic",
    "locations": "--mlir-print-debuginfo",
    "sparsification": "--sparsification",
    # Alone, that pass rewrites few kernels. It needs these before it.
    "loops": "--linalg-generalize-named-ops --sparse-reinterpret-map --sparsification",
}


def rewritten(program, flags):
    """The text that mlir-opt prints, or None if it refuses."""
    done = subprocess.run(["mlir-opt", *flags.split(), program], capture_output=True, text=True)
    return None if done.returncode else done.stdout


def printed(program, text):
    """What rarefy prints for `text`, run as the comments in `program` ask."""
    original = program.read_text()
    module = rf.mlir.load(text, sparsifier=directive(original, "options"))
    with mock.patch.dict(os.environ, environment(original)):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            module.main()
    return without_addresses(output.getvalue())


def verdict(program, flags):
    if (text := rewritten(program, flags)) is None:
        return "refused by MLIR"
    try:
        found = printed(program, text)
    except rf.RarefyError as error:
        print(f"{program.name} after {flags}: {error}")
        return "wrong"
    if found == program.with_suffix(".out").read_text():
        return "the same"
    with contextlib.suppress(RuntimeError):
        if found == run_with_mlir(program.read_text().replace("// oracle:", "//")):
            return "as in MLIR"
    print(f"{program.name} differs after {flags}")
    return "wrong"


if __name__ == "__main__":
    wrong = 0
    for flags in REWRITINGS.values():
        counts = collections.Counter(verdict(program, flags) for program in PROGRAMS)
        print(f"{flags}: " + ", ".join(f"{n} {name}" for name, n in counts.most_common()))
        wrong += counts["wrong"]
    sys.exit(wrong > 0)
