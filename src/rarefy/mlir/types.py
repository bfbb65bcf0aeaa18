"""MLIR's types, and the NumPy dtypes that hold them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from rarefy.base.dtypes import DType, element_type, kind
from rarefy.base.errors import InvalidError
from rarefy.mlir.encodings import Encoding

_DTYPES = {
    "i1": "bool",
    "index": "int64",
    **{
        f"{s}i{n}": f"{u}int{n}"
        for s, u in (("", ""), ("s", ""), ("u", "u"))
        for n in (8, 16, 32, 64)
    },
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}

Family: TypeAlias = Literal["integer", "float", "complex"]


@dataclass(frozen=True, slots=True)
class Scalar:
    name: str
    dtype: DType

    @staticmethod
    def named(name: str) -> Scalar:
        if name not in _DTYPES:
            raise InvalidError(f"the type {name} is not supported")
        return Scalar(name, element_type(_DTYPES[name]))

    @property
    def family(self) -> Family:
        if kind(self.dtype) in "biu":
            return "integer"
        return "float" if kind(self.dtype) == "f" else "complex"

    @property
    def bits(self) -> int:
        return 1 if self.name == "i1" else 8 * self.dtype.itemsize

    @property
    def part(self) -> Scalar:
        """The type of a complex number's real part."""
        return Scalar.named(f"f{self.bits // 2}")

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Shaped:
    """A tensor, memref or vector. A side of None is dynamic, and `ranked` is false for `*`."""

    container: str
    shape: tuple[int | None, ...]
    element: Scalar
    encoding: Encoding | None = None
    ranked: bool = True

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def has_gaps(self) -> bool:
        return self.encoding is not None and self.encoding.has_gaps

    @property
    def static_shape(self) -> tuple[int, ...]:
        if None in self.shape or not self.ranked:
            raise InvalidError(f"expected a static shape, found {self}")
        return tuple(side for side in self.shape if side is not None)

    def admits(self, shape: tuple[int | None, ...]) -> bool:
        if not self.ranked:
            return True
        return len(shape) == len(self.shape) and all(
            a == b or a is None or b is None for a, b in zip(self.shape, shape, strict=True)
        )

    def __str__(self) -> str:
        sides = "".join("?x" if side is None else f"{side}x" for side in self.shape)
        encoding = f", {self.encoding}" if self.encoding else ""
        return f"{self.container}<{sides if self.ranked else '*x'}{self.element}{encoding}>"


@dataclass(frozen=True, slots=True)
class Pointer:
    """An opaque handle: a file's name or a random generator."""

    def __str__(self) -> str:
        return "!llvm.ptr"


@dataclass(frozen=True, slots=True)
class Traversal:
    """An `iter_space`, which is what some levels store below one parent, or an `iterator` in it."""

    name: str
    encoding: Encoding
    levels: range

    def __str__(self) -> str:
        levels = f"{self.levels.start} to {self.levels.stop}"
        return f"!sparse_tensor.{self.name}<{self.encoding}, lvls = {levels}>"


Type: TypeAlias = Scalar | Shaped | Pointer | Traversal

INDEX = Scalar.named("index")
I1 = Scalar.named("i1")


def scalar(found: Type) -> Scalar:
    if not isinstance(found, Scalar):
        raise InvalidError(f"expected a scalar, found {found}")
    return found


def shaped(found: Type, *containers: str) -> Shaped:
    """`found`, which must be one of `containers` and may be unranked."""
    if not isinstance(found, Shaped) or found.container not in containers:
        raise InvalidError(f"expected a {' or '.join(containers)}, found {found}")
    return found


def ranked(found: Type, *containers: str) -> Shaped:
    checked = shaped(found, *containers)
    if not checked.ranked:
        raise InvalidError(f"expected a known rank, found {found}")
    return checked


def dense(found: Type, *containers: str) -> Shaped:
    checked = ranked(found, *containers)
    if checked.encoding:
        raise InvalidError(f"expected no sparse encoding, found {found}")
    return checked


def sparse(found: Type) -> tuple[Shaped, Encoding]:
    if not isinstance(found, Shaped) or found.encoding is None:
        raise InvalidError(f"expected a sparse tensor, found {found}")
    return found, found.encoding


def element_of(found: Type) -> Scalar:
    return found.element if isinstance(found, Shaped) else scalar(found)


def is_a(found: Type, container: str) -> bool:
    return isinstance(found, Shaped) and found.container == container


def expect(found: Type, wanted: Type) -> None:
    if found != wanted:
        raise InvalidError(f"expected {wanted}, found {found}")


def expect_all(found: list[Type], wanted: list[Type], what: str) -> None:
    if found != wanted:
        raise InvalidError(f"expected {what} of ({_listed(wanted)}), found ({_listed(found)})")


def _listed(types: list[Type]) -> str:
    return ", ".join(map(str, types))
