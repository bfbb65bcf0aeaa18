"""Each example checks its own result, here on generated data and on a file."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import rarefy as rf

NAMES = "pagerank triangles shortest_paths graph_attention cp_als point_cloud poisson neighbours"
EXAMPLES = [Path(__file__).parents[1] / "examples" / f"{name}.py" for name in NAMES.split()]


def input_file(example, folder):
    if example.stem == "poisson":
        return "12"  # it takes a number of cells
    if example.stem == "point_cloud":
        np.savetxt(path := folder / "points.xyz", np.random.default_rng(0).random((3000, 3)))
    elif example.stem == "cp_als":
        rf.write(path := folder / "cube.tns", rf.random((60, 70, 80), 0.01, rng=0))
    else:
        rf.write(path := folder / "graph.mtx", rf.random((1500, 1500), 0.003, rng=0))
    return str(path)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(example, tmp_path, monkeypatch, capsys):
    printed = []
    for arguments in ([], [input_file(example, tmp_path)]):
        monkeypatch.setattr("sys.argv", [str(example), *arguments])
        runpy.run_path(str(example), run_name="__main__")
        printed.append(capsys.readouterr().out)
    assert all(printed) and printed[0] != printed[1]
