"""`scipy.sparse`, with all of its names, on rarefy's kernels: `import rarefy.scipy as sp`."""

from typing import Any

import scipy.sparse as _theirs

from rarefy.scipy._choice import counts as counts
from rarefy.scipy._classes import CLASSES as _CLASSES
from rarefy.scipy._functions import FUNCTIONS as _FUNCTIONS

globals().update(_CLASSES | _FUNCTIONS)
__all__ = [*_theirs.__all__, "counts"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'rarefy.scipy' has no attribute {name!r}")
    return globals().setdefault(name, getattr(_theirs, name))


def __dir__() -> list[str]:
    return sorted(__all__)
