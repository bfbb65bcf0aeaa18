"""Record what MLIR prints for the programs in `programs/`: python regenerate.py [NAME ...]

This needs mlir-opt and mlir-runner on the PATH; the tests do not. A program's first comments say
how it is run:

    // options: ...    for --sparsifier
    // tensor: FILE    the file in data/ that TENSOR0 names
    // oracle: dense   MLIR refuses or mistakes it, so MLIR runs it with the encodings removed
    // oracle: NAME    MLIR refuses its syntax or its types, and it says the same as NAME
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = sorted((HERE / "programs").glob("*.mlir"))


def directive(text, name):
    found = re.search(rf"^// {name}: (.*)$", text, re.MULTILINE)
    return found[1] if found else ""


def environment(text):
    """TENSOR1 is empty, which sends `sparse_tensor.out` to standard output."""
    return {"TENSOR0": str(HERE / "data" / directive(text, "tensor")), "TENSOR1": ""}


def without_addresses(output):
    return re.sub(r"base@ = 0x[0-9a-f]+", "base@ = 0x", output)


def run_with_mlir(text):
    oracle = directive(text, "oracle")
    if oracle == "dense":
        text = re.sub(r", #\w+>", ">", text)
    elif oracle:
        return run_with_mlir((HERE / "programs" / f"{oracle}.mlir").read_text())
    lib = Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"
    libraries = ",".join(str(lib / f"libmlir_{n}_utils.so") for n in ("c_runner", "runner"))
    variables = os.environ | environment(text)
    for command in (
        ["mlir-opt", f"--sparsifier={directive(text, 'options')}"],
        ["mlir-runner", "-e", "main", "-entry-point-result=void", f"-shared-libs={libraries}"],
    ):
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=variables)
        if done.returncode:
            raise RuntimeError(done.stderr[:1000])
        text = done.stdout
    return without_addresses(text)


if __name__ == "__main__":
    for program in PROGRAMS:
        if program.stem in sys.argv[1:] or not sys.argv[1:]:
            try:
                program.with_suffix(".out").write_text(run_with_mlir(program.read_text()))
            except RuntimeError as error:
                print(f"{program.name}: {error}", file=sys.stderr)
