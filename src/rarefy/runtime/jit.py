"""Turns a function of the loop IR into machine code in this process."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding.newpassmanagers import NewPassManager

from rarefy.compiler.backends.llvm import print_llvm
from rarefy.loops.statements import Function
from rarefy.runtime import disk_cache
from rarefy.runtime.host import LOCK, Cpu, cpu
from rarefy.runtime.linker import Native, link
from rarefy.runtime.system import OS

_support: dict[str, Native] = {}
_loaded: weakref.WeakValueDictionary[str, Native] = weakref.WeakValueDictionary()


def load(function: Function, called_from_c: bool = True) -> Native:
    text, needs = print_llvm(function, called_from_c, OS.complex_in_memory)
    key = hashlib.sha256(_fingerprint() + text.encode()).hexdigest()
    with LOCK:
        if (native := _loaded.get(key)) is not None:
            return native
        if (code := disk_cache.read(key)) is None:
            with _optimized([text], cpu()) as module:
                code = machine(cpu()).emit_object(module)
            disk_cache.write(key, code)
        callees = {callee.name: support(callee, False) for callee in needs}
        native = _loaded[key] = link(code, function.name, callees)
        return native


def support(function: Function, called_from_c: bool = True) -> int:
    """The address of a support function. These are shared by all kernels, and never unmapped."""
    with LOCK:
        if function.name not in _support:
            _support[function.name] = load(function, called_from_c)
        return _support[function.name].address


def listing(functions: list[Function], assembly: bool, target: Cpu | None = None) -> str:
    """The optimised LLVM IR, or the assembly."""
    target = target or cpu()
    texts = [print_llvm(function, True, OS.complex_in_memory).text for function in functions]
    with LOCK, _optimized(texts, target) as module:
        return str(machine(target).emit_assembly(module) if assembly else module)


@contextmanager
def _optimized(texts: list[str], target: Cpu) -> Iterator[Any]:
    # A context of its own, because LLVM never frees the types and constants in one.
    with llvm.create_context() as context, llvm.parse_assembly(texts[0], context) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, context))
        module.triple, module.data_layout = target.triple, str(machine(target).target_data)
        module.verify()
        # The vectors and the unrolling are ours, so LLVM's would only add to the compile time.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = False
        tuning.loop_interleaving = tuning.loop_unrolling = False
        with tuning, llvm.create_pass_builder(machine(target), tuning) as builder:
            passes = builder.getModulePassManager()
            passes.run(module, builder)
            # llvmlite's `close` misses this destructor, and leaks 60 kB for every module.
            NewPassManager._dispose(passes)
            passes.detach()
        yield module


@cache
def machine(target: Cpu) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.name,
        features=target.features,
        opt=2,
        reloc=OS.linking.relocation,
        codemodel=OS.linking.code_model,
    )


@cache
def _fingerprint() -> bytes:
    """All that shapes object code besides its IR, which the rest of our source produces."""
    return repr((cpu(), OS.linking, llvm.llvm_version_info)).encode() + Path(__file__).read_bytes()
