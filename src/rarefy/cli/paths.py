"""The files that a command names: reading one with progress, and checking an output early."""

from __future__ import annotations

import os
import sys
import threading
from functools import partial
from pathlib import Path

from rarefy.core.tensor import Tensor
from rarefy.io.contents import Request
from rarefy.io.dispatch import load
from rarefy.io.files import MissingFileError, as_path

PATIENCE = 0.3  # seconds that a read may take before its progress shows


def read_with_progress(name: str, request: Request, type: str | None) -> Tensor:
    """The name `-` is standard input."""
    if name == "-":
        return load(sys.stdin.buffer, request, type)
    path = as_path(name)
    if not (sys.stderr.isatty() and path.is_file()):
        return load(path, request, type)
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    # Opening the file gives the bar its total.
    task = progress.add_task(f"reading {escape(path.name)}", total=None)

    timer = threading.Timer(PATIENCE, progress.start)
    timer.start()
    try:
        return load(path, request, type, partial(progress.open, task_id=task))
    finally:
        timer.cancel()
        timer.join()
        progress.stop()


def output_path(name: str) -> Path:
    """Checked before the work starts, so that a slip does not cost the result."""
    path = as_path(name)
    if not os.path.isdir(path.parent):
        raise MissingFileError(f"{path}: there is no folder {path.parent}")
    return path
