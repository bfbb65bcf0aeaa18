"""Time and memory follow the entries. Each case runs in a process with little address space."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
@pytest.mark.parametrize(
    ("case", "gigabytes"), [("huge_sides", 2), ("star", 2), ("gaps_with_a_value", 2), ("cube", 1)]
)
def test_under_a_cap(case, gigabytes):
    # Each thread reserves address space, so their number must not depend on the machine.
    threads = {"RAREFY_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("huge_cases.py"), case, str(gigabytes * 10**9)],
        env=os.environ | threads,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"status {done.returncode}\n{done.stderr}"
