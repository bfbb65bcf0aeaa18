"""A plan's generated code as text."""

from __future__ import annotations

from rarefy.compiler.lower.step import lower
from rarefy.listings.c_file import c_file
from rarefy.runtime import jit
from rarefy.runtime.binding import Planned

LANGUAGES = ("llvm", "asm", "c")


def emit(planned: Planned, language: str) -> str:
    if language == "c":
        return c_file(planned)
    functions = [
        function._replace(name=f"step{number}_phase{phase}")
        for number, step in enumerate(planned.steps, 1)
        for phase, function in enumerate(lower(step.nest).phases, 1)
    ]
    return jit.listing(functions, assembly=language == "asm")
