"""The files that a command names: reading one with progress, and checking an output early."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path
from typing import IO

from rarefy.core.tensor import Tensor
from rarefy.formats.format import Format
from rarefy.io.contents import Request
from rarefy.io.dispatch import as_path, load
from rarefy.io.files import MissingFileError

PATIENCE = 0.3  # seconds that a read may take before its progress shows


def read_with_progress(name: str, format: Format | None = None) -> Tensor:
    path = as_path(name)
    if not sys.stderr.isatty():
        return load(path, Request(format))
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    # A binary file is read in one call, so its bar pulses and shows no fraction.
    task = progress.add_task(f"reading {escape(path.name)}", total=None)

    def opener(path: Path) -> IO[bytes]:
        return progress.open(path, "rb", task_id=task)

    timer = threading.Timer(PATIENCE, progress.start)
    timer.start()
    try:
        return load(path, Request(format, opener=opener))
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
