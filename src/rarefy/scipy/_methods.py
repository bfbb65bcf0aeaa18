"""The methods that stand in for SciPy's: each tries an operation, and else calls what it inherits.

SciPy's small calls take a few microseconds, so the way to them is kept short.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from numpy import ndarray

from rarefy.scipy import _conversions as conversions
from rarefy.scipy import _indexing as indexing
from rarefy.scipy import _reductions as reductions
from rarefy.scipy._choice import DECLINED, attempt, policy

Method: TypeAlias = Callable[..., Any]

# By the identities of the classes, since ours compare equal to SciPy's.
_SUBCLASSES: dict[int, Any] = {}
_SUPERCLASSES: dict[int, Any] = {}


def register(ours: type, theirs: type) -> None:
    _SUBCLASSES[id(theirs)], _SUPERCLASSES[id(ours)] = ours, theirs


def _as(cls: Any, array: Any) -> Any:
    """The same array under another class. A change to either is one to both."""
    view = cls.__new__(cls)
    view.__dict__ = array.__dict__
    return view


def _plain(value: Any) -> Any:
    """SciPy compares an operand's class with dozens of others, which is slow for one of ours."""
    cls = _SUPERCLASSES.get(id(type(value)))
    return value if cls is None else _as(cls, value)


def adopted(value: Any, like: Any = None) -> Any:
    """One of SciPy's arrays as one of ours over the same buffers. Anything else stays as it is."""
    cls = _SUBCLASSES.get(id(type(value)))
    if cls is None:
        return value
    if like is not None and like.format == value.format and isinstance(like, type(value)):
        cls = type(like)  # which may be a user's subclass
    return _as(cls, value)


def adopting(inherited: Method) -> Method:
    """For what has no kernel."""

    @wraps(inherited)
    def method(*args: Any, **options: Any) -> Any:
        return adopted(inherited(*args, **options))

    return method


def unary(inherited: Method, operation: Method) -> Method:
    """For a method whose cost follows from its own array."""

    @wraps(inherited)
    def method(self: Any, *args: Any, **options: Any) -> Any:
        if len(self.data) >= policy.least_size:
            result = attempt(operation, self, *args, **options)
            if result is not DECLINED:
                return adopted(result, self)
        policy.scipy += 1
        result = inherited(self, *args, **options)
        return adopted(result) if id(type(result)) in _SUBCLASSES else result

    return method


def picking(inherited: Method) -> Method:
    """`__getitem__`, whose cost follows from the key."""

    @wraps(inherited)
    def method(self: Any, key: Any) -> Any:
        least = policy.least_size
        if len(self.data) >= least and indexing.entries_read(self, key) >= least:
            result = attempt(indexing.getitem, self, key)
            if result is not DECLINED:
                return adopted(result, self)
        policy.scipy += 1
        return adopted(inherited(self, key))

    return method


def binary(inherited: Method, operation: Method) -> Method:
    @wraps(inherited)
    def method(self: Any, other: Any) -> Any:
        dense = type(other) is ndarray
        size = other.size if dense else getattr(other, "nnz", 0)
        if self.data.size + size >= policy.least_size:
            result = attempt(operation, self, other)
            if result is not DECLINED:
                return adopted(result, self)
        elif not dense:
            other = _plain(other)
        policy.scipy += 1
        result = inherited(self, other)
        return result if type(result) is ndarray else adopted(result)

    return method


def reflected(otherwise: Method, operator: Method) -> Method:
    """Python asks a subclass on the right first. So `theirs @ ours` can give one of ours too."""

    @wraps(otherwise)
    def method(self: Any, other: Any) -> Any:
        if id(type(other)) in _SUBCLASSES:
            return operator(adopted(other), self)
        return otherwise(self, other)

    return method


def ordering(inherited: Method, operation: Method, flag: str) -> Method:
    """For a method that does nothing if the array's `flag` is set."""

    @wraps(inherited)
    def method(self: Any) -> None:
        if getattr(self, flag):
            return
        if len(self.data) < policy.least_size or attempt(operation, self) is DECLINED:
            policy.scipy += 1
            inherited(self)

    return method


# SciPy finishes these two so soon that passing on `*args` and `**options` would show.
def toarray(inherited: Method) -> Method:
    @wraps(inherited)
    def method(self: Any, order: Any = None, out: Any = None) -> Any:
        if len(self.data) >= policy.least_size:
            return general(self, order, out)
        policy.scipy += 1
        return inherited(self, order, out)

    general = unary(inherited, conversions.toarray)
    return method


def diagonal(inherited: Method) -> Method:
    @wraps(inherited)
    def method(self: Any, k: Any = 0) -> Any:
        if len(self.data) >= policy.least_size:
            return general(self, k)
        policy.scipy += 1
        return inherited(self, k)

    general = unary(inherited, reductions.diagonal)
    return method


def function(inherited: Method, operation: Method) -> Method:
    """For a function of some arrays, or of a list of them."""

    @wraps(inherited)
    def call(*args: Any, **options: Any) -> Any:
        arrays = args[0] if args and type(args[0]) in (list, tuple) else args
        if sum([getattr(array, "nnz", 0) for array in arrays]) >= policy.least_size:
            result = attempt(operation, *args, **options)
            if result is not DECLINED:
                return adopted(result)
        policy.scipy += 1
        return adopted(inherited(*args, **options))

    return call
