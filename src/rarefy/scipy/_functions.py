"""SciPy's functions that return a sparse array."""

from __future__ import annotations

from functools import partial

import scipy.sparse as sp

from rarefy.scipy import _conversions as conversions
from rarefy.scipy._methods import Method, adopting, function

_OPERATIONS: dict[str, Method] = {
    "hstack": partial(conversions.stack, 1),
    "vstack": partial(conversions.stack, 0),
    "tril": partial(conversions.triangle, "tril"),
    "triu": partial(conversions.triangle, "triu"),
    "kron": conversions.kron,
}
_OTHERS = (
    "block_array block_diag bmat diags diags_array expand_dims eye eye_array identity kronsum "
    "load_npz permute_dims rand random random_array spdiags swapaxes"
)

FUNCTIONS = {
    **{name: function(getattr(sp, name), operation) for name, operation in _OPERATIONS.items()},
    **{name: adopting(getattr(sp, name)) for name in _OTHERS.split() if name in sp.__all__},
}
for _function in FUNCTIONS.values():
    _function.__module__ = "rarefy.scipy"  # where pickle looks for it
