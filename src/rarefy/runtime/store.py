"""Plans on disk, beside the machine code. They are data: opening one only builds records."""

from __future__ import annotations

import hashlib
import importlib
import io
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rarefy.base import dtypes
from rarefy.base.collector import collector_paused
from rarefy.compiler.algebra.expr import Expr
from rarefy.compiler.algebra.operators import EVERY_OPERATOR, Operator
from rarefy.formats.format import Format
from rarefy.formats.kinds import Kind
from rarefy.runtime import disk_cache

T = TypeVar("T")
log = logging.getLogger("rarefy")

_PACKAGES = "base", "loops", "formats", "compiler", "runtime"  # all that a plan depends on


def key_of(*parts: object) -> str:
    """Parts must print alike in every process."""
    return hashlib.sha256(_sources() + repr(parts).encode(errors="replace")).hexdigest()


def recalled(key: str, what: str, find: Callable[[], T], why: str = "") -> T:
    """What is stored under the key. If nothing is, it is found and then stored."""
    record: T | None = load(key, what)
    if record is None:
        with timed(what, why):
            save(key, record := find())
    return record


@contextmanager
def timed(what: str, why: str) -> Iterator[None]:
    start = time.perf_counter()
    with collector_paused():
        yield
    log.info("%s: made in %.1f ms%s", what, 1e3 * (time.perf_counter() - start), why)


def load(key: str, what: str) -> Any:
    if (data := disk_cache.read(key)) is None:
        return None
    try:
        with collector_paused():
            record = _Reader(io.BytesIO(data)).load()
    except Exception:  # a damaged pickle may raise anything, and costs only a new plan
        return None
    log.info("%s: found on disk", what)
    return record


def save(key: str, record: object) -> None:
    disk_cache.write(key, _encoded(record))


def digest(record: object) -> str:
    """Equal digests mean equal records, and equal records mostly have equal digests."""
    return hashlib.sha256(_encoded(record)).hexdigest()


def _encoded(record: object) -> bytes:
    _Writer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(record)
    return file.getvalue()


class _Writer(pickle.Pickler):
    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, Operator):
            return EVERY_OPERATOR.index(obj)
        return obj.name if isinstance(obj, np.dtype) else None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Enum):  # early releases of Python 3.11 would ask for `getattr`
            return type(obj), (obj.value,)
        # Without what it has cached, such as a hash that holds only in this process.
        return (type(obj), obj._key[1:]) if isinstance(obj, Expr) else NotImplemented


class _Reader(pickle.Unpickler):
    def persistent_load(self, name: Any) -> Any:
        return EVERY_OPERATOR[name] if isinstance(name, int) else dtypes.element_type(name)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (Format.__module__, Format.__name__):
            return Format
        if module.startswith(tuple(f"rarefy.{package}." for package in _PACKAGES)):
            found = vars(importlib.import_module(module)).get(name)
            plain = hasattr(found, "__dataclass_fields__") or hasattr(found, "_fields")
            if isinstance(found, type) and (plain or issubclass(found, Enum | Kind)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not part of a plan")


@cache
def _sources() -> bytes:
    """A plan holds only for the compiler that made it, and the NumPy that typed it."""
    digest, root = (
        hashlib.sha256(f"{np.__version__} {sys.version}".encode()),
        Path(__file__).parents[1],
    )
    for package in _PACKAGES:
        for folder, folders, names in os.walk(root / package):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            for name in sorted(names):
                digest.update(Path(folder, name).read_bytes())
    return digest.digest()
