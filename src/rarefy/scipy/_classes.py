"""A subclass of each of SciPy's classes. They override only public methods.

CSR, CSC and COO have the kernels. The other formats are here so that what they convert to, or
compute, is again one of these classes, as in `diags(d).tocsr()`.
"""

from __future__ import annotations

import operator
from abc import ABCMeta
from functools import partial
from typing import Any

import scipy.sparse as sp

from rarefy.scipy import _conversions as conversions
from rarefy.scipy import _elementwise as elementwise
from rarefy.scipy import _methods as methods
from rarefy.scipy import _products as products
from rarefy.scipy import _reductions as reductions
from rarefy.scipy._buffers import COMPRESSED, is_number
from rarefy.scipy._methods import Method

# Pickles name the classes by this module, and must open wherever a later release keeps them.
_MODULE = "rarefy.scipy"
_FORMATS = ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")


class StandIn(ABCMeta):
    """Makes a class pass for SciPy's, and SciPy's pass for it.

    Libraries return SciPy's own classes, on which a user's `isinstance(X, sp.csr_matrix)` must
    still hold. And some look up `type(X)` in a table, as AnnData does to write a file.
    """

    def __instancecheck__(cls, instance: Any) -> bool:
        return type.__instancecheck__(_stands_for(cls), instance)

    def __subclasscheck__(cls, subclass: Any) -> bool:
        return type.__subclasscheck__(_stands_for(cls), subclass)

    def __eq__(cls, other: object) -> bool:
        return cls is other or (cls.__base__ is other and cls.__module__ == _MODULE)

    def __hash__(cls) -> int:
        return type.__hash__(_stands_for(cls))


def _stands_for(cls: type) -> Any:
    """SciPy's class for one of ours, and a user's subclass for itself."""
    return cls.__base__ if cls.__module__ == _MODULE else cls


def _star(array: Any, other: Any) -> Any:
    if is_number(other) and array.format != "dia":
        return elementwise.scale(array, other)
    return products.matmul(array, other)


def _reflected_star(array: Any, other: Any) -> Any:
    return elementwise.scale(array, other) if is_number(other) else products.rmatmul(array, other)


_UNARY: dict[str, Method] = {
    **{name: partial(elementwise.apply, name) for name in elementwise.FUNCTIONS},
    **{name: partial(reductions.extreme, name) for name in ("max", "min")},
    **{name: partial(reductions.place_of, name) for name in ("argmax", "argmin")},
    "__abs__": partial(elementwise.apply, "absolute"),
    "__neg__": partial(elementwise.apply, "negative"),
    "mean": reductions.mean,
    "power": elementwise.power,
    "sum": reductions.total,
}
_BINARY: dict[str, Method] = {
    **{name: partial(elementwise.compare, *how) for name, how in elementwise.COMPARISONS.items()},
    "__add__": partial(elementwise.add, "add"),
    "__matmul__": products.matmul,
    "__rmatmul__": products.rmatmul,
    "__sub__": partial(elementwise.add, "subtract"),
    "__truediv__": elementwise.divide,
    "multiply": elementwise.multiply,
}
_BINARY_OF_MATRICES: dict[str, Method] = {"__mul__": _star, "__rmul__": _reflected_star}
_REFLECTED: dict[str, Method] = {
    "__radd__": operator.add,
    "__rmatmul__": operator.matmul,
    "__rmul__": operator.mul,
    "__rsub__": operator.sub,
}
# These too may return an array of SciPy's. The rest return `type(self)`, or call one of these.
_ADOPTING = (
    *_BINARY,
    *("__abs__", "__mul__", "__neg__", "__pow__", "__rmul__", "__round__", "power", "transpose"),
    *("getcol", "getrow", "nanmax", "nanmin"),
    *(f"to{format}" for format in _FORMATS),
)
_ADOPTING_OF_COO = ("__getitem__", "dot", "tensordot")


def _overrides(base: Any, format: str) -> dict[str, Method]:
    names = {*_ADOPTING, *_ADOPTING_OF_COO * (format == "coo")} - {f"to{format}"}
    found = {name: methods.adopting(getattr(base, name)) for name in names if hasattr(base, name)}
    binary = _BINARY | (_BINARY_OF_MATRICES if issubclass(base, sp.spmatrix) else {})
    if format in (*COMPRESSED, "coo"):
        found |= _with_kernels(base, format, binary)
    elif format == "dia":  # which `diags` gives, often to scale another array
        for name in binary.keys() & {"__matmul__", "__mul__"}:
            found[name] = methods.binary(getattr(base, name), binary[name])
    for name, function in _REFLECTED.items():
        found[name] = methods.reflected(found.get(name) or getattr(base, name), function)
    return found


def _with_kernels(base: Any, format: str, binary: dict[str, Method]) -> dict[str, Method]:
    others = set(COMPRESSED) - {format}
    unary = _UNARY | {f"to{other}": partial(conversions.compress, other) for other in others}
    found = {
        **{name: methods.unary(getattr(base, name), unary[name]) for name in unary},
        **{name: methods.binary(getattr(base, name), binary[name]) for name in binary},
        "diagonal": methods.diagonal(base.diagonal),
        "toarray": methods.toarray(base.toarray),
        "sum_duplicates": methods.ordering(
            base.sum_duplicates, conversions.sum_duplicates, "has_canonical_format"
        ),
    }
    if format in COMPRESSED:
        found["__getitem__"] = methods.picking(base.__getitem__)
        found["tocoo"] = methods.unary(base.tocoo, conversions.tocoo)
        found["sort_indices"] = methods.ordering(
            base.sort_indices, conversions.sort_indices, "has_sorted_indices"
        )
    return found


def _subclass(name: str) -> Any:
    base = getattr(sp, name)
    about = {"__module__": _MODULE, "__doc__": base.__doc__}
    cls = StandIn(name, (base,), _overrides(base, name[:3]) | about)
    methods.register(cls, base)
    return cls


CLASSES = {
    name: _subclass(name) for format in _FORMATS for name in (f"{format}_array", f"{format}_matrix")
}
