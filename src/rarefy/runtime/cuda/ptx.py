"""Turns a function of the loop IR into PTX, which the driver compiles for the card at hand."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from rarefy.base.errors import MissingExtraError, import_extra
from rarefy.compiler.backends.ptx import ENTRY, print_kernel
from rarefy.loops.statements import Function
from rarefy.runtime import codegen, disk_cache, jit
from rarefy.runtime.host import LOCK

ARCHITECTURE = "sm_75"  # the oldest that CUDA 13 knows. Its PTX runs on every later one
_TRIPLE = "nvptx64-nvidia-cuda"


def ptx_of(function: Function) -> bytes:
    text, needs_library = print_kernel(function)
    library = _libdevice() if needs_library else b""
    key = hashlib.sha256(_fingerprint() + library + text.encode()).hexdigest()
    if (code := disk_cache.read(key)) is None:
        with LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.triple, module.data_layout = _TRIPLE, str(_machine().target_data)
            if library:
                module.link_in(llvm.parse_bitcode(library, context))
            # Then only the functions that the kernel calls are kept.
            for symbol in (*module.functions, *module.global_variables):
                if not symbol.is_declaration and symbol.name != ENTRY:
                    symbol.linkage = "internal"
            module.verify()
            codegen.run_passes(module, _machine(), codegen.Tier.BEST)
            code = str(_machine().emit_assembly(module)).encode()
        disk_cache.write(key, code)
    return code


@cache
def _machine() -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(_TRIPLE).create_target_machine(
        cpu=ARCHITECTURE, features="+ptx70", opt=2
    )


@cache
def _libdevice() -> bytes:
    """NVIDIA's maths functions, as bitcode."""
    finder = import_extra("cuda.pathfinder", "cuda")
    try:
        return Path(finder.find_bitcode_lib("device")).read_bytes()
    except RuntimeError as error:
        raise MissingExtraError(
            'this needs libdevice: in a clone of rarefy, run pip install ".[cuda]"'
        ) from error


@cache
def _fingerprint() -> bytes:
    return jit.fingerprint() + Path(__file__).read_bytes()
