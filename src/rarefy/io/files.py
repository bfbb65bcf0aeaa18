"""Compressors, replacing a file atomically, and naming it when something goes wrong."""

from __future__ import annotations

import errno
import importlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rarefy.base.errors import InvalidError, KindError, NoMemoryError, RarefyError

# The module for each suffix. Some Pythons are built without one, so each loads when it is needed.
COMPRESSORS = {"gz": "gzip", "bz2": "bz2", "xz": "lzma"}


class FileError(RarefyError, OSError):
    """The system could not read or write a file."""


class MissingFileError(FileError, FileNotFoundError):
    """A file, or the folder for one, does not exist."""


def as_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise KindError(f"expected the path of a file, not {type(path).__name__}")
    if "\0" in (name := os.fsdecode(path)):
        raise InvalidError(f"{name!r} is not the name of a file")
    return Path(os.path.expanduser(name))


def suffixes(name: str) -> tuple[str, str | None]:
    """A name's type and compression: `("mtx", "gz")` for `web.mtx.gz`."""
    *_, kind, last = ["", *name.lower().split(".")]
    if last == "tgz":
        return "tar", "gz"
    return (kind, last) if last in COMPRESSORS else (last, None)


def is_compressed(path: Path) -> bool:
    return suffixes(path.name)[1] is not None


def compressed(file: Path | IO[bytes], mode: str, compression: str) -> IO[bytes]:
    # gzip's highest level is several times slower than its usual one, for about the same size.
    level = {"compresslevel": 6} if compression == "gz" else {}
    stream: IO[bytes] = importlib.import_module(COMPRESSORS[compression]).open(file, mode, **level)
    return stream


def create(path: Path) -> IO[bytes]:
    _, compression = suffixes(path.name)
    return compressed(path, "wb", compression) if compression else path.open("wb")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write, which takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(path))
    with _naming(path), tempfile.TemporaryDirectory(prefix=".rarefy-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an error that starts with its name."""
    with _naming(name):
        try:
            yield
        except (RarefyError, MemoryError, ImportError):
            raise
        except Exception as error:
            # Parsers meet bad contents with any exception at all, down to ZeroDivisionError.
            # EINVAL is a seek to an offset that the file gave.
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            cause = str(error) or type(error).__name__
            raise InvalidError(f"damaged, or not what its name says: {cause}") from error


@contextmanager
def _naming(name: object) -> Iterator[None]:
    try:
        yield
    except RarefyError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except FileNotFoundError:
        raise MissingFileError(f"{name}: no such file or folder") from None
    except MemoryError as error:
        raise NoMemoryError(f"{name}: the contents do not fit in memory") from error
    except OSError as error:
        raise FileError(f"{name}: {os.strerror(error.errno) if error.errno else error}") from error
