"""Object code on disk. Any failure here costs a compilation and nothing else."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from rarefy.runtime.system import OS

LIMIT = 256 << 20  # bytes
_SUFFIX = ".kernel"
_TRIM_EVERY = 1024  # writes, on average


def directory() -> Path:
    if chosen := os.environ.get("RAREFY_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("rarefy")


def read(key: str) -> bytes | None:
    try:
        with open(directory() / (key + _SUFFIX), "rb") as file:
            # This is code that we are about to run, so no one else may have written it.
            if not OS.is_private(file.fileno()):
                return None
            checksum, code = file.read(32), file.read()
    except OSError:
        return None
    return code if _checksum(key, code) == checksum else None


def write(key: str, code: bytes) -> None:
    folder = directory()
    draft = folder / f"{key}.{os.urandom(8).hex()}{_SUFFIX}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(_checksum(key, code) + code)
        draft.replace(folder / (key + _SUFFIX))
        if int(key[:4], 16) % _TRIM_EVERY == 0:
            _trim(folder)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _trim(folder: Path) -> None:
    """Keep the newest entries that fit the limit."""
    total = 0
    for _, size, path in sorted(_entries(folder), reverse=True):
        total += size
        if total > LIMIT:
            Path(path).unlink(missing_ok=True)


def _entries(folder: Path) -> Iterator[tuple[float, int, str]]:
    """The time, the size and the path of each."""
    with os.scandir(folder) as found:
        for entry in found:
            if entry.name.endswith(_SUFFIX):
                yield entry.stat().st_mtime, entry.stat().st_size, entry.path
