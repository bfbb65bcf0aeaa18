"""The errors that users see. Each is also the built-in that Python code expects."""

from __future__ import annotations

import importlib
from types import ModuleType


class RarefyError(Exception):
    """The base of every error that rarefy raises for bad input or exhausted memory."""


class InvalidError(RarefyError, ValueError):
    """A statement, format, shape, option or file has a wrong value."""


class KindError(RarefyError, TypeError):
    """An argument is missing or has a wrong type."""


class RangeError(RarefyError, IndexError, ValueError):
    """A coordinate, level or axis lies outside its range."""


class NoMemoryError(RarefyError, MemoryError):
    """A result or a temporary does not fit in memory."""


class DeviceError(RarefyError, RuntimeError):
    """There is no GPU to use, or its driver reports a failure."""


class MissingExtraError(RarefyError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module}: in a clone of rarefy, run pip install ".[{extra}]"'
        ) from error
