"""Install the last commit as a user would, and run the main job.

A wheel and a git+file URL each go into a clean environment outside the checkout, with the
required dependencies alone and with no C compiler on the path.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

MAIN_JOB = """
import shutil, subprocess, sys
from importlib import metadata, resources

import numpy as np, scipy.io, scipy.sparse
import rarefy as rf

def rarefy(*arguments):
    return subprocess.run(["rarefy", *arguments], capture_output=True, text=True)

assert rf.__file__.startswith(sys.prefix) and (resources.files(rf) / "py.typed").is_file()
assert (resources.files(rf) / "mlir" / "grammar.lark").is_file()
assert not any(map(shutil.which, ["cc", "gcc", "clang", "as", "ld"]))

A = scipy.sparse.random_array((3000, 3000), density=0.01, rng=0, format="csr")
x = np.arange(3000.0)
np.testing.assert_allclose(rf.compute("y[i] = A[i,j] * x[j]", A=A, x=x), A @ x)
np.testing.assert_allclose((rf.asarray(A) * 2).T @ x, 2 * A.T @ x)

scipy.io.mmwrite("A.mtx", A)
job = ["C[i,j] = A[i,k] * A[k,j]", "A=A.mtx"]
for command in [["run", *job, "-o", "C.mtx"], ["explain", *job], ["info", "C.mtx"], ["--help"]]:
    assert (done := rarefy(*command)).returncode == 0, done.stderr
assert abs(scipy.io.mmread("C.mtx", spmatrix=False) - A @ A).max() < 1e-12

for mistake in [["run", "C[i,j] = A[i,"], ["run", "--nonsense"]]:
    assert (done := rarefy(*mistake)).returncode == 2 and "Traceback" not in done.stderr, done

open("p.mlir", "w").write("module {}")
for extra, command in {
    "hdf5": ["convert", "A.mtx", "A.h5"],
    "mlir": ["mlir", "p.mlir"],
}.items():
    done = rarefy(*command)
    assert done.returncode == 2 and f'pip install ".[{extra}]"' in done.stderr, done
for extra, name in {"dask": "from_tensor", "torch": "kernel"}.items():
    try:
        getattr(getattr(rf, extra), name)
    except rf.RarefyError as error:
        assert f'pip install ".[{extra}]"' in str(error)
    else:
        raise AssertionError(f"{extra} is installed")

print("Python", sys.version.split()[0], *(f"{n} {metadata.version(n)}" for n in sys.argv[1:]))
"""


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def bounds(project):
    """The oldest version of each required dependency."""
    declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    return dict(requirement.split(">=") for requirement in declared)


def check(python, target, project, oldest):
    with tempfile.TemporaryDirectory() as folder:
        run(python, "-m", "venv", Path(folder, "env"))
        programs, tools = Path(folder, "env", "bin"), Path(folder, "tools")
        tools.mkdir()
        (tools / "git").symlink_to(shutil.which("git"))
        variables = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "CC")}
        variables |= {"PATH": f"{programs}{os.pathsep}{tools}", "RAREFY_CACHE_DIR": "kernels"}
        pins = [f"{name}=={version}" for name, version in bounds(project).items() if oldest]
        install = ["-m", "pip", "install", "--quiet", target, *pins]
        run(programs / "python", *install, cwd=folder, env=variables)
        Path(folder, "job.py").write_text(MAIN_JOB)
        run(programs / "python", "job.py", *bounds(project), cwd=folder, env=variables)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--oldest", action="store_true", help="pin the declared lower bounds")
    parser.add_argument("--source", choices=["wheel", "git"], help="only this one")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        run("git", "clone", "--quiet", ROOT, project)
        if args.source != "git":
            run(args.python, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, project)
            check(args.python, next(Path(folder).glob("*.whl")), project, args.oldest)
            print("wheel: passed", flush=True)
        if args.source != "wheel":
            check(args.python, f"git+{project.as_uri()}", project, args.oldest)
            print("git URL: passed")


if __name__ == "__main__":
    main()
