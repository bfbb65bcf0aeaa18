import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from rarefy.cli import main

MATRIX = "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 1\n1 3 2\n2 2 3\n3 1 4\n"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def rarefy(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder where A.mtx is [[1, 0, 2], [0, 3, 0], [4, 0, 0]]."""
    monkeypatch.chdir(tmp_path)
    Path("A.mtx").write_text(MATRIX)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
