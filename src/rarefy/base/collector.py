"""Keeps Python's cycle collector from running during an import, or while a plan is made.

Both make many objects. Collections meanwhile would promote them, and so set off passes over the
whole heap, each of which takes longer than a plan once PyTorch is loaded.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()  # that have turned it off, and will turn it on again


@contextmanager
def collector_paused() -> Iterator[None]:
    if not gc.isenabled():
        yield
        return
    _pauses.add(pause := object())
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


def _resume() -> None:
    """A forked child lacks the thread that would have."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume)
