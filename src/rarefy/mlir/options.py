"""The options of `--sparsifier`, by the names that they have and had in MLIR."""

from __future__ import annotations

import re
from dataclasses import dataclass

from rarefy.base.errors import KindError
from rarefy.mlir.source import require

_STRATEGIES = (
    "none",
    "dense-outer-loop",
    "any-storage-outer-loop",
    "dense-any-loop",
    "any-storage-any-loop",
)
_SWITCHES = {"true": True, "1": True, "": True, "false": False, "0": False}

# These choose among MLIR's ways to reach the same result.
_WITHOUT_EFFECT = (
    *("create-sparse-deallocs", "test-bufferization-analysis-only", "sparse-emit-strategy"),
    *("enable-buffer-initialization", "enable-index-optimizations", "enable-index-reduction"),
    *("enable-amx", "enable-arm-neon", "enable-arm-sve", "enable-x86vector", "enable-x86"),
    *("enable-simd-index32", "enable-vla-vectorization", "vectorization-strategy", "s2s-strategy"),
    *("enable-gpu-libgen", "gpu-triple", "gpu-chip", "gpu-features", "gpu-format"),
    *("gpu-data-transfer-strategy", "gpu-num-threads", "force-32bit-vector-indices"),
)
_WITH_EFFECT = (
    "vl",
    "parallelization-strategy",
    "reassociate-fp-reductions",
    "enable-runtime-library",
)


@dataclass(frozen=True, slots=True)
class Options:
    """An option that is not given leaves rarefy's default, not MLIR's."""

    threads: int | None = None
    vector_width: int | None = None
    reassociate: bool = True
    runtime_library: bool = True


def parse_options(text: str) -> Options:
    if not isinstance(text, str):
        raise KindError(f"sparsifier options are a string such as 'vl=8', not {text!r}")
    given = {key: value for key, _, value in (o.partition("=") for o in text.split())}
    for key in given:
        require(
            key in _WITH_EFFECT or key in _WITHOUT_EFFECT,
            f"{key} is not an option of the sparsifier; "
            f"those with an effect here are {', '.join(_WITH_EFFECT)}",
        )
    return Options(
        _threads(given.get("parallelization-strategy")),
        _vector_width(given.get("vl")),
        _switch(given, "reassociate-fp-reductions"),
        _switch(given, "enable-runtime-library"),
    )


def _threads(strategy: str | None) -> int | None:
    numbers = list(map(str, range(len(_STRATEGIES))))  # the older spelling
    require(
        strategy in (None, *_STRATEGIES, *numbers),
        f"parallelization-strategy is one of {', '.join(_STRATEGIES)}, not {strategy}",
    )
    return 1 if strategy in ("none", "0") else None


def _vector_width(length: str | None) -> int | None:
    if length is None:
        return None
    require(re.fullmatch(r"[0-9]{1,9}", length), f"vl is a number of lanes, not '{length}'")
    # Any length is legal in MLIR; rarefy's widths are powers of two.
    return 1 << (min(max(int(length), 1), 64).bit_length() - 1)


def _switch(given: dict[str, str], key: str) -> bool:
    value = given.get(key, "true").lower()
    require(value in _SWITCHES, f"{key} is true or false, not '{value}'")
    return _SWITCHES[value]
