"""A plan's generated code as text."""

from __future__ import annotations

from collections.abc import Sequence

from rarefy.compiler.algebra.tensor_type import TensorType
from rarefy.compiler.lower.step import lower
from rarefy.listings.c_file import c_file
from rarefy.runtime import jit
from rarefy.runtime.binding import Planned

LANGUAGES = ("llvm", "asm", "c")


def emit(planned: Planned, language: str, operands: Sequence[TensorType], name: str | None) -> str:
    if language == "c":
        return c_file(planned, operands, name or "rarefy_kernel")
    functions = [
        function._replace(name=f"step{number}_phase{phase}")
        for number, step in enumerate(planned.steps, 1)
        for phase, function in enumerate(lower(step.nest).phases, 1)
    ]
    return jit.listing(functions, assembly=language == "asm")
