"""LLVM's part: from the text of a module to object code, with as much care as the job repays."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import string_at
from enum import IntEnum
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi
from llvmlite.binding.newpassmanagers import NewPassManager

from rarefy.runtime.host import Cpu
from rarefy.runtime.system import OS


class Tier(IntEnum):
    """All give the same bits. Each takes two to four times as long to compile as the one before."""

    QUICK = 0  # its code is several times slower
    FAIR = 1  # a few percent slower
    BEST = 2


_PASSES = {
    Tier.QUICK: "sroa simplify_cfg",
    # The loop IR comes folded and hoisted, so the costly passes would find little to do.
    Tier.FAIR: "sroa simplify_cfg loop_rotate",
}
_UNROLLING = " loop_unroll sroa simplify_cfg"
_idle: dict[tuple[Cpu, Tier], list[Any]] = {}  # target machines; each serves one thread at a time


def object_code(text: str, cpu: Cpu, tier: Tier) -> bytes:
    """Several threads may be here at once."""
    with _optimized([text], cpu, tier) as (module, machine), ffi.OutputString() as error:
        if not (buffer := _unlocked("TargetMachineEmitToMemory")(machine, module, 1, error)):
            raise RuntimeError(str(error))
        image = string_at(
            ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
        )
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
        return image


def listing(texts: list[str], cpu: Cpu, assembly: bool) -> str:
    with _optimized(texts, cpu, Tier.BEST) as (module, machine):
        return str(machine.emit_assembly(module) if assembly else module)


@contextmanager
def _optimized(texts: list[str], cpu: Cpu, tier: Tier) -> Iterator[tuple[Any, Any]]:
    idle = _idle.setdefault((cpu, tier), [])
    try:
        machine = idle.pop()
    except IndexError:
        machine = llvm.Target.from_triple(cpu.triple).create_target_machine(
            cpu=cpu.name,
            features=cpu.features,
            opt=int(tier),
            reloc=OS.linking.relocation,
            codemodel=OS.linking.code_model,
        )
    # A context of its own, because LLVM never frees the types and constants in one.
    with llvm.create_context() as context, llvm.parse_assembly(texts[0], context) as module:
        for text in texts[1:]:
            module.link_in(llvm.parse_assembly(text, context))
        module.triple, module.data_layout = cpu.triple, str(machine.target_data)
        module.verify()
        run_passes(module, machine, tier, unrolls="!llvm.loop" in texts[0])
        yield module, machine
    idle.append(machine)


def run_passes(module: Any, machine: Any, tier: Tier, unrolls: bool = True) -> None:
    # The vectors and the unrolling are ours, so LLVM's would only add to the compile time.
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    tuning.loop_interleaving = tuning.loop_unrolling = False
    with tuning, llvm.create_pass_builder(machine, tuning) as builder:
        if tier is Tier.BEST:
            passes = builder.getModulePassManager()
        else:
            passes = llvm.create_new_module_pass_manager()
            for name in (_PASSES[tier] + _UNROLLING * (unrolls and tier is Tier.FAIR)).split():
                getattr(passes, f"add_{name}_pass")()
        _unlocked("RunNewModulePassManager")(passes, module, builder)
        # llvmlite's `close` misses this destructor, and leaks 60 kB for every module.
        NewPassManager._dispose(passes)
        passes.detach()


def _unlocked(name: str) -> Any:
    """llvmlite lets one thread into LLVM at a time. LLVM asks only that they share no context."""
    return getattr(ffi.lib, f"LLVMPY_{name}")._cfn
