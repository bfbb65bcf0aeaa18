"""Runs a script in a process of its own, so that a crash or a hang fails one test."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent

# Limits on work count CPU time, which a busy machine does not stretch. This one is for deadlocks.
PATIENCE = 100

PRELUDE = """\
import os, signal, sys, threading, time
import numpy as np
import rarefy as rf
from survival.scenes import *
limit_cpu(90)
"""


@pytest.fixture
def start(tmp_path):
    children = []

    def start(script, **variables):
        path = tmp_path / f"script{len(children)}.py"
        path.write_text(PRELUDE + textwrap.dedent(script))
        imports = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
        defaults = {"PYTHONPATH": imports, "RAREFY_NUM_THREADS": 4, "OPENBLAS_NUM_THREADS": 1}
        defaults["PYTHONDONTWRITEBYTECODE"] = ""  # or every child compiles rarefy's source again
        environment = os.environ | {k: str(v) for k, v in (defaults | variables).items()}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-X", "faulthandler", "-W", "ignore::DeprecationWarning", path]
        children.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def finish():
    def finish(child):
        output, errors = child.communicate(timeout=PATIENCE)
        assert (child.returncode, errors) == (0, ""), f"{output}\n{errors}"
        return output

    return finish


@pytest.fixture
def run(start, finish):
    return lambda script, **variables: finish(start(script, **variables))
