import os
from pathlib import Path

import pytest

from rarefy.io import read


@pytest.fixture
def read_text(tmp_path):
    """Save text or bytes under a name, and read that file."""

    def save_and_read(content, name="a.mtx", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return save_and_read


@pytest.fixture
def shared_data():
    if not (folder := os.environ.get("RAREFY_SHARED")):
        pytest.skip("RAREFY_SHARED is not set")
    return Path(folder, "data")
