"""Opening a file, replacing one atomically, and naming it when something goes wrong."""

from __future__ import annotations

import bz2
import gzip
import io
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO, TypeAlias

from rarefy.base.errors import InvalidError, NoMemoryError, RarefyError

Opener: TypeAlias = Callable[[Path], IO[bytes]]

# gzip's highest level is several times slower than its usual one, for about the same size.
COMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": partial(gzip.open, compresslevel=6),
    ".bz2": bz2.open,
}


class FileError(RarefyError, OSError):
    """The system could not read or write a file."""


class MissingFileError(FileError, FileNotFoundError):
    """A file, or the folder for one, does not exist."""


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSORS


def open_bytes(path: Path) -> IO[bytes]:
    return path.open("rb")


@contextmanager
def open_text(path: Path, opener: Opener = open_bytes) -> Iterator[TextIO]:
    """The file's text, decompressed, with every kind of line end turned into a newline."""
    with opener(path) as raw:
        data = COMPRESSORS[path.suffix.lower()](raw, "rb") if is_compressed(path) else raw
        # Only a comment may hold more than ASCII, so its encoding does not matter.
        with io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace") as text:
            yield text


def create(path: Path) -> IO[bytes]:
    stream: IO[bytes] = COMPRESSORS.get(path.suffix.lower(), open)(path, "wb")
    return stream


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write, which takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".rarefy-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file into an error that starts with its name."""
    try:
        yield
    except RarefyError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file or folder") from None
    except MemoryError as error:
        raise NoMemoryError(f"{path}: the contents do not fit in memory") from error
    except (OSError, EOFError, zlib.error) as error:
        # Decompressors and HDF5 report bad contents as an OSError with no number.
        if isinstance(error, OSError) and error.errno:
            raise FileError(f"{path}: {os.strerror(error.errno)}") from error
        raise InvalidError(f"{path}: damaged, or not what its name says: {error}") from error
