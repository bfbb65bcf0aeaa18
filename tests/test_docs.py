"""Runs the manual. Each page's `python` and `sh` blocks run in order, in an empty folder.

The Python blocks of a page share their names. A block that must not run, such as an install
command or a program's output, takes another fence: `console` or `text`.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
RUN = {"python", "sh"}
SHOWN = {"", "console", "text", "c", "llvm", "asm", "mlir", "toml"}
NEEDS_EXTRA = 77

DRIVER = f"""
import json, subprocess, sys, textwrap

def _run(page, blocks):
    for language, line, code in blocks:
        print(f"--- {{page}}, line {{line}}", flush=True)
        code = textwrap.dedent(code)
        if language == "sh":
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
        else:
            exec(compile("\\n" * line + code, page, "exec"), globals())

try:
    _run(*json.load(sys.stdin))
except ImportError as error:
    if getattr(error.__cause__ or error, "name", None) not in ("torch", "h5py"):
        raise
    sys.exit({NEEDS_EXTRA})
"""


def blocks(page):
    text = page.read_text(encoding="utf-8")
    return [(m[2], text.count("\n", 0, m.start()) + 1, m[3]) for m in FENCE.finditer(text)]


def runnable(page):
    return [block for block in blocks(page) if block[0] in RUN]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", DRIVER],
        input=json.dumps([str(page), runnable(page)]),
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "Agg"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    if done.returncode == NEEDS_EXTRA:
        pytest.skip("the rest of this page needs PyTorch or h5py")
    assert done.returncode == 0, done.stdout[-4000:]


def test_no_block_escapes_by_a_misspelt_fence():
    found = [(page.name, line, fence) for page in PAGES for fence, line, _ in blocks(page)]
    assert [block for block in found if block[2] not in RUN | SHOWN] == []


def test_links_lead_to_files():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)[)#]", FENCE.sub("", page.read_text("utf-8")))
    ]
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []
