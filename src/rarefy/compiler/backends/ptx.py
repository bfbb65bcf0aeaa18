"""Prints a function of the loop IR as a CUDA kernel, in the LLVM that the NVPTX back end takes."""

from __future__ import annotations

from typing import NamedTuple

from rarefy.base.errors import KindError
from rarefy.compiler.backends.llvm import Printer
from rarefy.compiler.backends.llvm_values import SUPPORT, spell
from rarefy.loops import statements as s
from rarefy.loops.types import VOID, Type
from rarefy.loops.values import Load, Op, Ramp, Symbol, Value, is_const

ENTRY = "kernel"
BLOCK = 256  # threads

# What `lower.grid.warp` calls. Updates are relaxed, because only a later kernel reads them.
_WARP = f"""
define internal i64 @rarefy_thread() alwaysinline {{
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %own = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %blocks = zext i32 %block to i64
  %within = zext i32 %own to i64
  %before = mul nuw nsw i64 %blocks, {BLOCK}
  %thread = add nuw nsw i64 %before, %within
  ret i64 %thread
}}
define internal i32 @rarefy_shuffle(i32 %mask, i32 %word, i32 %lane) alwaysinline convergent {{
  %got = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %mask, i32 %word, i32 %lane, i32 31)
  ret i32 %got
}}
define internal i32 @rarefy_ballot(i32 %mask, i32 %word) alwaysinline convergent {{
  %holds = icmp ne i32 %word, 0
  %got = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %holds)
  ret i32 %got
}}
define internal i32 @rarefy_match(i32 %mask, i32 %word) alwaysinline convergent {{
  %got = call i32 @llvm.nvvm.match.any.sync.i32(i32 %mask, i32 %word)
  ret i32 %got
}}
define internal double @rarefy_add_real(ptr %slot, double %term) alwaysinline {{
  %old = atomicrmw fadd ptr %slot, double %term syncscope("device") monotonic
  ret double %old
}}
define internal i64 @rarefy_add_whole(ptr %slot, i64 %term) alwaysinline {{
  %old = atomicrmw add ptr %slot, i64 %term syncscope("device") monotonic
  ret i64 %old
}}
define internal i64 @rarefy_swap(ptr %slot, i64 %expected, i64 %new) alwaysinline {{
  %pair = cmpxchg ptr %slot, i64 %expected, i64 %new syncscope("device") monotonic monotonic
  %old = extractvalue {{i64, i1}} %pair, 0
  ret i64 %old
}}
@rarefy_zeros = internal addrspace(1) global [16 x i8] zeroinitializer, align 16
"""


class Module(NamedTuple):
    text: str
    needs_library: bool  # it calls functions of NVIDIA's libdevice


def print_kernel(function: s.Function) -> Module:
    """The kernel takes one array of words, which has one for each of the function's parameters."""
    printer, lines = _Printer(), [_WARP, *_entry(function)]
    pending, printed = [function], set[str]()
    while pending:
        printer.restart()
        own = pending.pop()
        printer.run(own.body)
        printer.line("ret void" if own.returns == VOID else "unreachable")
        parameters = ", ".join(f"{spell(p.type)} {printer.local(p)}" for p in own.parameters)
        head = f"define internal {spell(own.returns)} @{own.name}({parameters})"
        lines += [
            f"{head} alwaysinline convergent {{",
            ".entry:",
            *printer.stack,
            *printer.lines,
            "}",
        ]
        pending += (callee for name, callee in printer.needs.items() if name not in printed)
        printed.update(printer.needs)
    # The others are defined above.
    outside = {n: text for n, text in printer.declarations.items() if not n.startswith("rarefy_")}
    lines += [*outside.values(), *(f"!{n} = {node}" for n, node in enumerate(printer.metadata))]
    return Module("\n".join(lines) + "\n", any(name.startswith("__nv_") for name in outside))


def _entry(function: s.Function) -> list[str]:
    words, arguments = f"[{len(function.parameters)} x i64]", []
    limit = f'"nvvm.maxntid"="{BLOCK}"'
    lines = [f"define ptx_kernel void @{ENTRY}({words} %words) convergent {limit} {{"]
    for n, parameter in enumerate(function.parameters):
        lines.append(f"  %word{n} = extractvalue {words} %words, {n}")
        if parameter.type.kind == "pointer":  # a load from global memory is the quicker kind
            lines.append(f"  %global{n} = inttoptr i64 %word{n} to ptr addrspace(1)")
            lines.append(f"  %pointer{n} = addrspacecast ptr addrspace(1) %global{n} to ptr")
        arguments.append(
            f"ptr %pointer{n}" if parameter.type.kind == "pointer" else f"i64 %word{n}"
        )
    return [*lines, f"  call void @{function.name}({', '.join(arguments)})", "  ret void", "}"]


class _Printer(Printer):
    """The plan gives a grid only vectors that are aligned, so each is one instruction."""

    def __init__(self) -> None:
        super().__init__(complex_in_memory=False)

    def restart(self) -> None:
        """For the next function of the module."""
        self.lines, self.stack, self.bound, self._factors = [], [], {}, {}

    def call(self, returns: str, name: str, *args: str, attributes: str = "") -> str:
        if not name.startswith(("llvm.", "rarefy_")):
            name = f"__nv_{name}"
        return super().call(returns.removeprefix(SUPPORT), name, *args, attributes=attributes)

    def store(self, pointer: Value, at: Value, value: Value, mask: Value) -> None:
        if not isinstance(at, Ramp) or not is_const(mask, True):
            return super().store(pointer, at, value, mask)
        data, size = self.typed(value), value.type.size * value.type.lanes
        return self.line(f"store {data}, ptr {self._address(pointer, at.base)}, align {size}")

    def _load(self, load: Load) -> str:
        name = super()._load(load)
        if isinstance(load.at, Ramp) and self.lines[-1].startswith(f"  {name} = load "):
            size = load.type.size
            self.lines[-1] = self.lines[-1].replace(
                f"align {size}", f"align {size * load.type.lanes}"
            )
        return name

    def _compute(self, value: Value) -> str:
        if isinstance(value, Symbol):
            return f"addrspacecast (ptr addrspace(1) @{value.name} to ptr)"
        return super()._compute(value)

    def _fenced(self, name: str, type_: Type) -> str:
        return name

    def _function(self, op: Op, args: list[str]) -> str:
        if function := op.name.partition(".c")[2]:
            raise KindError(f"{function} of a complex number does not run on a GPU")
        return super()._function(op, args)
