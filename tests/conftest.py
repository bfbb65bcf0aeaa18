"""Gives each run of the suite an empty kernel cache, which its workers and children share."""

import os
import tempfile


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return
    # RAREFY_TEST_CACHE_DIR keeps the kernels between runs, which saves most of the time.
    if not (folder := os.environ.get("RAREFY_TEST_CACHE_DIR")):
        temporary = tempfile.TemporaryDirectory(prefix="rarefy-", ignore_cleanup_errors=True)
        config.add_cleanup(temporary.cleanup)
        folder = temporary.name
    os.environ["RAREFY_CACHE_DIR"] = folder
