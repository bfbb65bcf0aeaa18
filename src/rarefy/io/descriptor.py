"""The JSON that describes a Binsparse file's arrays."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from rarefy.base import limits
from rarefy.base.errors import InvalidError
from rarefy.formats.format import Format
from rarefy.io.symmetry import SYMMETRIES, check_symmetry


@dataclass(frozen=True, slots=True)
class Layout:
    """Binsparse's levels, each a kind and the number of dimensions that it spans."""

    levels: tuple[tuple[str, int], ...]
    order: tuple[int, ...]  # the dimensions, outermost first

    def format(self) -> Format:
        kinds: list[str] = []
        for kind, rank in self.levels:
            if kind == "dense" or rank == 1:
                kinds += ["dense" if kind == "dense" else "compressed"] * rank
            else:
                kinds += ["compressed(nonunique)", *["singleton"] * (rank - 1)]
        if not kinds:
            return Format("dense")
        dims = ", ".join(f"d{dim}" for dim in range(len(kinds)))
        levels = ", ".join(f"d{dim}: {kind}" for dim, kind in zip(self.order, kinds, strict=True))
        return Format(f"({dims}) -> ({levels})")


@dataclass(frozen=True, slots=True)
class Descriptor:
    layout: Layout
    shape: tuple[int, ...]
    count: int  # of stored values
    types: dict[str, str]  # of each array, by its name
    has_fill: bool = False
    symmetry: str = "general"


_DENSE, _SPARSE = ("dense", 1), ("sparse", 1)
NAMED = {
    "DVEC": Layout((_DENSE,), (0,)),
    "CVEC": Layout((_SPARSE,), (0,)),
    "DMATR": Layout((_DENSE, _DENSE), (0, 1)),
    "DMATC": Layout((_DENSE, _DENSE), (1, 0)),
    "CSR": Layout((_DENSE, _SPARSE), (0, 1)),
    "CSC": Layout((_DENSE, _SPARSE), (1, 0)),
    "DCSR": Layout((_SPARSE, _SPARSE), (0, 1)),
    "DCSC": Layout((_SPARSE, _SPARSE), (1, 0)),
    "COOR": Layout((("sparse", 2),), (0, 1)),
    "COOC": Layout((("sparse", 2),), (1, 0)),
}
_ALIASES = {"DMAT": "DMATR", "COO": "COOR"}
_STRUCTURES = {"general": "general"} | {
    f"{name.replace('-', '_')}_{half}": name for name in SYMMETRIES for half in ("lower", "upper")
}


def layout_of(format: Format) -> Layout | None:
    """The same storage in Binsparse's terms, if it has any for it."""
    levels: list[tuple[str, int]] = []
    repeats = False  # whether the level above may repeat a coordinate
    for level in format.levels:
        kind = "dense" if level.kind.full else level.kind.name
        if level.block or repeats != (kind == "singleton"):
            return None
        if kind == "singleton":
            levels[-1] = ("sparse", levels[-1][1] + 1)
        elif kind in ("dense", "compressed"):
            levels.append(_DENSE if kind == "dense" else _SPARSE)
        else:
            return None
        repeats = not level.unique
    return None if repeats else Layout(tuple(levels), tuple(level.dim for level in format.levels))


def parse_descriptor(text: str | bytes) -> Descriptor:
    try:
        document = json.loads(text)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidError(f"the Binsparse descriptor is not JSON: {error}") from None
    keys = _get(document, "binsparse", dict)
    if (version := str(keys.get("version"))).split(".")[0] != "0":
        raise InvalidError(f"Binsparse version {version} is not supported, only 0.x")
    shape = tuple(_size(side, "a side") for side in _get(keys, "shape", list))
    if len(shape) > limits.RANK:
        raise InvalidError(f"{len(shape)} dimensions are more than the limit of {limits.RANK}")
    layout = _layout(keys, len(shape))
    if sum(rank for _, rank in layout.levels) != len(shape):
        raise InvalidError(f"the format's levels do not match the shape {shape}")
    structure = str(keys.get("structure", "general"))
    if structure not in _STRUCTURES:
        raise InvalidError(f"unknown structure {structure!r}")
    if structure != "general":
        check_symmetry(_STRUCTURES[structure], shape)
    return Descriptor(
        layout,
        shape,
        _size(keys.get("number_of_stored_values"), "number_of_stored_values"),
        {name: str(spelling) for name, spelling in _get(keys, "data_types", dict).items()},
        _get({"fill": False} | keys, "fill", bool),
        _STRUCTURES[structure],
    )


def print_descriptor(descriptor: Descriptor) -> str:
    layout = descriptor.layout
    keys: dict[str, Any] = {
        # The specification has "0.1", which its reference reader in Python refuses.
        "version": "0.1.0",
        "format": next((name for name, known in NAMED.items() if known == layout), "custom"),
        "shape": descriptor.shape,
        "number_of_stored_values": descriptor.count,
        "data_types": descriptor.types,
        "fill": descriptor.has_fill,
    }
    if keys["format"] == "custom":
        level: dict[str, Any] = {"level_desc": "element"}
        for kind, rank in reversed(_joined(layout.levels)):
            level = {"level_desc": kind, "rank": rank, "level": level}
        keys["custom"] = {"level": level}
        # The reference reader converts no tensor that has this key, even if it changes nothing.
        if list(layout.order) != sorted(layout.order):
            keys["custom"]["transpose"] = layout.order
    return json.dumps({"binsparse": keys})


def _joined(levels: tuple[tuple[str, int], ...]) -> list[tuple[str, int]]:
    """Dense levels in a row as one, which is how the reference reader knows a dense array."""
    joined: list[tuple[str, int]] = []
    for kind, rank in levels:
        follows = kind == "dense" and joined and joined[-1][0] == "dense"
        joined.append((kind, rank + joined.pop()[1] if follows else rank))
    return joined


def _layout(keys: dict[str, Any], ndim: int) -> Layout:
    name = str(keys.get("format", "custom"))
    if name != "custom":
        if (layout := NAMED.get(_ALIASES.get(name, name))) is None:
            raise InvalidError(f"unknown Binsparse format {name!r}")
        return layout
    # Finch writes the keys of an earlier draft: tensor for custom, level_kind for level_desc.
    draft = "tensor" in keys and "custom" not in keys
    custom = _get(keys, "tensor" if draft else "custom", dict)
    levels: list[tuple[str, int]] = []
    level = _get(custom, "level", dict)
    while (kind := level.get("level_desc", level.get("level_kind"))) != "element":
        if kind not in ("dense", "sparse") or _get(level, "rank", int) < 1:
            raise InvalidError(f"a level must be dense or sparse, of rank 1 or more, not {kind!r}")
        levels.append((kind, level["rank"]))
        level = _get(level, "level", dict)
    order = _get({"transpose": list(range(ndim))} | custom, "transpose", list)
    if sorted(_size(dim, "a dimension") for dim in order) != list(range(ndim)):
        raise InvalidError(f"transpose {order} is not a permutation of {ndim} dimensions")
    return Layout(tuple(levels), tuple(order))


def _get(keys: Any, name: str, kind: type) -> Any:
    if not isinstance(keys, dict) or type(keys.get(name)) is not kind:
        raise InvalidError(f"the Binsparse descriptor needs {name!r} as a {kind.__name__}")
    return keys[name]


def _size(value: Any, what: str) -> int:
    if type(value) is not int or not 0 <= value <= limits.SIDE:
        raise InvalidError(f"{what} must be an integer from 0 to 2^62, not {value!r}")
    return value
