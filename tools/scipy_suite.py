"""Runs SciPy's own sparse tests, as installed with it, on the classes of `rarefy.scipy`.

    python tools/scipy_suite.py                      # all of them, with RAREFY_SCIPY=always
    python tools/scipy_suite.py -k "TestCSR and add" # other arguments go to pytest

It ends with the share of calls that kernels served.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
import scipy.sparse

# The tests that cannot pass, each with its reason.
EXCEPTIONS = {
    "test_ufuncs": "it asks for NumPy's very bits from log1p and expm1",
    "test_sum": "it allows a single-precision sum one last place, and on some CPUs ours is two off",
    "test_downcast_intp": "it asks that a private helper of SciPy be called",
}


class Substitution:
    def pytest_configure(self, config):
        import rarefy.scipy

        # The tests import these names, some of them from SciPy's private modules.
        for module in (scipy.sparse, scipy.sparse._construct, scipy.sparse._extract):
            for name in module.__all__:
                ours = getattr(rarefy.scipy, name, None)
                if getattr(ours, "__module__", None) == "rarefy.scipy":
                    setattr(module, name, ours)

    def pytest_collection_modifyitems(self, items):
        for item in items:
            # The tests of 64-bit indices take another test's name as a parameter.
            names = {item.originalname, *re.findall(r"test_\w+", item.name)}
            for name in names & EXCEPTIONS.keys():
                item.add_marker(pytest.mark.xfail(reason=EXCEPTIONS[name]))

    def pytest_terminal_summary(self, terminalreporter):
        import rarefy.scipy

        ours, theirs = rarefy.scipy.counts().values()
        share = ours / max(ours + theirs, 1)
        terminalreporter.write_line(f"kernels served {ours} of {ours + theirs} calls: {share:.1%}")


def main() -> int:
    os.environ.setdefault("RAREFY_SCIPY", "always")
    with tempfile.TemporaryDirectory() as folder:
        # An empty configuration, so that this project's own does not apply.
        (settings := Path(folder, "pytest.ini")).touch()
        options = ["-c", str(settings), "-p", "no:cacheprovider", "--disable-warnings"]
        options += ["-m", "not slow and not xslow"]
        tests = ["--pyargs", "scipy.sparse.tests"]
        return pytest.main([*options, *tests, *sys.argv[1:]], plugins=[Substitution()])


if __name__ == "__main__":
    sys.exit(main())
