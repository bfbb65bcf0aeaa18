"""How rarefy spells what SciPy's sparse classes have, for the error that a `Tensor` gives."""

from __future__ import annotations

from rarefy.base.errors import RarefyError


class SpellingError(RarefyError, AttributeError):
    """An attribute of SciPy's was asked of a tensor."""


_ZERO_KEEPING = (
    "arcsin arcsinh arctan arctanh ceil deg2rad expm1 floor log1p rad2deg rint sign sin sinh sqrt "
    "tan tanh trunc count_nonzero nanmax nanmin"
)
_SPELLINGS = {
    **dict.fromkeys(("toarray", "todense", "A"), "A.to_numpy()"),
    **{f"to{format}": f'A.asformat("{format}")' for format in ("csr", "csc", "coo")},
    **{f"to{format}": f"A.to_scipy().to{format}()" for format in ("dia", "dok", "lil")},
    **{name: f"np.{name}(A)" for name in _ZERO_KEEPING.split()},
    **{name: f"np.{name}(A, B)" for name in ("maximum", "minimum")},
    **dict.fromkeys(
        ("sum_duplicates", "sort_indices", "sorted_indices", "check_format"),
        "nothing, since its entries are always sorted and unique",
    ),
    **dict.fromkeys(
        ("has_canonical_format", "has_sorted_indices"),
        "True, since its entries are always sorted and unique",
    ),
    **dict.fromkeys(("H", "getH"), "A.conj().T"),
    "asfptype": "A.astype(float)",
    "blocksize": "A.format",
    "col": "A.to_coords()[0][1]",
    "coords": "A.to_coords()[0]",
    "data": "A.values",
    "eliminate_zeros": "A = A.prune()",
    "get_shape": "A.shape",
    "getcol": "A[:, [j]]",
    "getformat": "A.format",
    "getnnz": "A.nnz, or np.count_nonzero(A, axis)",
    "getrow": "A[[i]]",
    "indices": "A.coordinates(1)",
    "indptr": "A.positions(1)",
    "multiply": "A * B",
    "power": "A ** n",
    "resize": "A[:m, :n] or rf.pad",
    "row": "A.to_coords()[0][0]",
    "setdiag": "A[range(n), range(n)] = values",
    "tobsr": "A.asformat(rf.bsr(rows, columns))",
}


def missing(owner: object, name: str) -> AttributeError:
    if name not in _SPELLINGS:
        return AttributeError(f"{type(owner).__name__!r} object has no attribute {name!r}")
    return SpellingError(
        f"{name} is SciPy's spelling; for a Tensor A, write {_SPELLINGS[name]}. "
        "A.to_scipy() gives a SciPy array, and rarefy.scipy has SciPy's own interface"
    )
