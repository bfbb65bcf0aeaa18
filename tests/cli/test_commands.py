import io
import os
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from rich.progress import Progress

from rarefy.cli import paths
from rarefy.formats.format import Format
from rarefy.io import read

A = np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 0]])
SPMV = "'y[i] = A[i,j] * x[j]'"
SQUARE = "'C[i,j] = A[i,k] * A[k,j]'"


def test_run_writes_what_scipy_reads(rarefy):
    outcome = rarefy(f"run {SQUARE} A=A.mtx -f A=csr -f C=csr -o C.mtx")
    assert outcome == (0, "C: 3 x 3, float64, csr, 5 entries\n", "")
    assert np.array_equal(scipy.io.mmread("C.mtx").toarray(), A @ A)


def test_run_squares_a_real_matrix(rarefy):
    if not (folder := os.environ.get("RAREFY_SHARED")):
        pytest.skip("RAREFY_SHARED is not set")
    path = Path(folder, "data/matrices/cage11.mtx.gz")
    assert rarefy(f"run {SQUARE} 'A={path}' -o C.mtx").status == 0
    matrix = scipy.io.mmread(path).tocsr()
    written, expected = scipy.io.mmread("C.mtx").tocsr(), matrix @ matrix
    assert written.nnz == expected.nnz
    assert abs(written - expected).max() < 1e-14


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        (f"{SPMV} A=A.mtx x=ones", "y: 3, float64, dense\n[3. 3. 4.]\n"),
        ("'s = a * A[i,j]' A=A.mtx a=-0.5", "s = -5.0\n"),
        (f"{SQUARE} A=A.mtx", "C[0,2] = 2.0\nC[1,1] = 9.0\n"),
        ("'A[i,j] *= a' A=A.mtx a=2", "A[2,0] = 8.0\n"),
        (f"{SQUARE} A=ones --size i=4 --size j=4 --size k=4 -f C=csr", "... and 6 more"),
    ],
)
def test_run_shows_the_result(rarefy, line, shown):
    outcome = rarefy(f"run {line}")
    assert (outcome.status, outcome.err) == (0, "")
    assert shown in outcome.out


def test_random_operands_repeat_from_run_to_run(rarefy):
    first, second = (
        rarefy(f"run {SPMV} A=A.mtx x=random -o {name}") for name in ("1.npy", "2.npy")
    )
    assert first.status == second.status == 0
    assert np.array_equal(np.load("1.npy"), np.load("2.npy"))
    x = np.linalg.solve(A, np.load("1.npy"))
    assert ((x > 0) & (x < 1)).all() and len(set(x)) == 3


@pytest.mark.parametrize(
    "column", ["array real general\n3 1\n0\n5\n0", "coordinate real general\n1 3 1\n1 2 5"]
)
def test_a_single_column_or_row_serves_as_a_vector(rarefy, column):
    Path("x.mtx").write_text(f"%%MatrixMarket matrix {column}\n")
    assert rarefy(f"run {SPMV} A=A.mtx x=x.mtx -f y=dense -o y.npy").status == 0
    assert np.load("y.npy").tolist() == [0, 15, 0]


def test_explain_and_emit_take_the_arguments_of_run(rarefy):
    arguments = f"{SPMV} A=A.mtx x=ones -o y.npy"
    by_row, by_column = (rarefy(f"explain {arguments} -f A={f}") for f in ("csr", "csc"))
    assert by_row.status == by_column.status == 0
    assert "for" in by_row.out and by_row.out != by_column.out
    assert "#include" in rarefy(f"emit --language c {arguments}").out
    assert "define " in rarefy(f"emit --language llvm {arguments}").out
    assert os.listdir() == ["A.mtx"]


def test_info(rarefy):
    facts = {line[:12].strip(): line[12:] for line in rarefy("info A.mtx").out.splitlines()}
    expected = {"shape": "3 x 3", "format": "csr", "entries": "4", "largest": "4.0", "sum": "10"}
    assert expected.items() <= facts.items()


def test_convert(rarefy):
    assert rarefy("convert A.mtx A.npz -f csc") == (0, "", "")
    assert read("A.npz").format == Format("csc")
    assert rarefy("convert A.npz A.npy -f dense").status == 0
    assert np.array_equal(np.load("A.npy"), A)


def test_spy(rarefy):
    assert rarefy("spy A.mtx -o A.png") == (0, "", "")
    assert Path("A.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run 'y[i] = A[i,j] *' A=A.mtx", "^"),
        (f"run {SPMV} A=A.mtx", "operand x is missing"),
        (f"run {SPMV} A.mtx x=ones", "expected an operand as NAME=VALUE"),
        (f"run {SPMV} A=A.mtx x=ones z=1", "no operand named z; it has A, x"),
        (f"run {SPMV} A=A.mtx x=ones x=random", "x is given twice"),
        (f"run {SPMV} A=B.mtx x=ones", "B.mtx: no such file"),
        (f"run {SPMV} A=A.mtx x=2", "x has subscripts"),
        (f"run {SPMV} A=A.mtx x=A.mtx", "x has 2 dimensions"),
        (f"run {SPMV} A=A.mtx x=ones -f csr", "expected -f NAME=FORMAT"),
        (f"run {SPMV} A=A.mtx x=ones -f A=csx", "csx"),
        (f"run {SPMV} A=A.mtx x=ones -f B=csr", "no operand or result named B"),
        (f"run {SPMV} A=A.mtx x=ones --size j=-1", "--size j takes a whole number"),
        (f"run {SPMV} A=ones x=ones --size i=3", "give --size j=N"),
        (f"run {SPMV} A=A.mtx x=ones --size j={2**61}", "does not fit in memory"),
        ("run 'y[i,k] = A[i,j]' A=A.mtx", "--size k=N"),
        ("run 's = a * A[i,j]' A=A.mtx a=1,5", "a=1,5 is neither a number"),
        (f"run {SPMV} A=absent.mtx x=ones -o y.csv", "y.csv: unknown type"),
        (f"run {SPMV} A=absent.mtx x=ones -o out/y.npy", "there is no folder out"),
        (f"emit --language rust {SPMV}", "rust"),
        ("emit 's = language' language=1", "cannot be named language"),
        ("convert A.mtx A.npy", "this tensor is sparse"),
        ("spy A.mtx -o A.mtx", "must end in .png"),
        ("info", "FILE"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(rarefy, line, message):
    outcome = rarefy(line)
    assert (outcome.status, outcome.out, os.listdir()) == (2, "", ["A.mtx"])
    assert message in outcome.err


@pytest.mark.parametrize("command", ["", "run", "explain", "emit", "info", "convert", "spy"])
def test_help_has_an_example(rarefy, command):
    assert f"  rarefy {command}" in rarefy(f"{command} --help").out.partition("Example")[2]


def test_version(rarefy):
    assert rarefy("--version").out == f"rarefy {version('rarefy')}\n"


def test_the_module_runs_without_any_extra():
    extras = ["h5py", "lark", "matplotlib", "ml_dtypes", "dask", "torch"]
    code = f"import sys, runpy; sys.modules.update(dict.fromkeys({extras})); "
    code += "runpy.run_module('rarefy', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "C[i,j] = A[i,k] * A[k,j]" in done.stdout


def test_a_long_read_shows_progress_on_a_terminal(rarefy, monkeypatch):
    shown = threading.Event()

    def start(progress, start=Progress.start):
        start(progress)
        shown.set()

    def slow_load(*arguments, load=paths.load):
        assert shown.wait(timeout=60)
        return load(*arguments)

    monkeypatch.setattr(paths, "PATIENCE", 0)
    monkeypatch.setattr(Progress, "start", start)
    assert (rarefy("info A.mtx").err, shown.is_set()) == ("", False)
    monkeypatch.setattr(paths, "load", slow_load)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    outcome = rarefy("info A.mtx")
    assert "reading A.mtx" in outcome.err and "3 x 3" in outcome.out


def test_type_and_key(rarefy, monkeypatch):
    Path("roads.txt").write_text("from,to,cost,time\n0,1,5,7\n")
    assert "--type edges" in rarefy("info roads.txt").err
    assert "--key cost" in rarefy("info roads.txt --type edges").err
    assert "sum         7" in rarefy("info roads.txt --type edges --key time").out
    assert rarefy("spy roads.txt --type edges --key time -o a.png").status == 0
    total = "run 's = A[i,j]' A=roads.txt --type A=edges"
    assert "--key A=cost" in rarefy(total).err
    assert rarefy(f"{total} --key A=cost").out == "s = 5.0\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"0 1 9\n")))
    assert rarefy("convert - B.mtx --type edges").status == 0
    assert Path("B.mtx").read_text().endswith("1 2 9.0\n")


def test_emit_names_the_function(rarefy):
    assert "\nint layer1(const " in rarefy(f"emit {SPMV} A=A.mtx x=ones --name layer1").out
    assert "C identifier" in rarefy(f"emit {SPMV} A=absent.mtx x=ones --name 1st").err


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        ("'for i in range(n): x[i] = 1 + sum(A[i,j] * x[j], j)' A=A.mtx n=3", 0, "[1. 1. 5.]"),
        ("'y[b] = A[p[b],j] * x[j]' A=A.mtx p=p.npy x=ones", 0, "[4. 3.]"),
        ("'y[p[b]] = x[b]' p=p.npy x=ones", 2, "give --size y=N"),
        ("'y[b] = x[p[b]]' p=p.npy x=ones", 2, "nothing decides the shape of x"),
        ("'S[i,j] = topk(A[i,j], j, k)' A=A.mtx k=ones", 2, "k"),
    ],
)
def test_run_takes_index_arrays_loops_and_offsets(rarefy, words, status, shown):
    np.save("p.npy", [2, 0])
    outcome = rarefy(f"run {words}")
    assert outcome.status == status and shown in outcome.out + outcome.err
