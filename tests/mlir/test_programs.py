"""Each program in `programs/` prints what MLIR 22 printed for it."""

import os
import re
from pathlib import Path

import pytest
from mlir.regenerate import PROGRAMS, directive, environment, without_addresses

import rarefy as rf

pytest.importorskip("lark")

SHARED = os.environ.get("RAREFY_SHARED")


def run(program, capsys, sparsifier=""):
    module = rf.mlir.load(program, sparsifier=sparsifier)
    module["main" if "main" in module else "entry"]()
    return capsys.readouterr().out


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_mlir_prints(program, capsys, monkeypatch):
    text = program.read_text()
    for name, value in environment(text).items():
        monkeypatch.setenv(name, value)
    printed = run(program, capsys, directive(text, "options"))
    assert without_addresses(printed) == program.with_suffix(".out").read_text()


@pytest.mark.skipif(not SHARED, reason="RAREFY_SHARED is not set")
@pytest.mark.parametrize("name", ["dual_sparse_conv_2d", "sparse_matmul", "sparse_pooling_nhwc"])
def test_upstream_program_meets_its_checks(name, capsys):
    program = Path(SHARED, "seeds", f"{name}.mlir")
    checks = re.findall(r"// CHECK[A-Z-]*:(.*)", program.read_text())
    assert run(program, capsys).split() == " ".join(checks).split()
