"""Prints a function of the loop IR as an LLVM module: its control flow and its variables."""

from __future__ import annotations

from typing import NamedTuple

from rarefy.compiler.backends.llvm_values import SUPPORT, ValuePrinter, spell
from rarefy.loops import statements as s
from rarefy.loops.types import VOID
from rarefy.loops.values import Var

# Metadata: !0 is empty, !1 weighs a rare branch, !2 asks for unrolling, and loops follow.
_METADATA = [
    "!{}",
    '!{!"branch_weights", i32 1, i32 2000}',
    '!{!"llvm.loop.unroll.full"}',
]


class Module(NamedTuple):
    text: str
    needs: tuple[s.Function, ...]  # generated functions that it calls but does not hold


def print_llvm(function: s.Function, called_from_c: bool, complex_in_memory: bool) -> Module:
    """`complex_in_memory` says that C passes a `double complex` by its address."""
    printer = Printer(complex_in_memory)
    printer.run(function.body)
    printer.line("ret void" if function.returns == VOID else "unreachable")
    parameters = ", ".join(f"{spell(p.type)} {printer.local(p)}" for p in function.parameters)
    returns = ("" if called_from_c else SUPPORT) + spell(function.returns)
    lines = [
        f"define {returns} @{function.name}({parameters}) #0 {{",
        ".entry:",
        *printer.stack,
        *printer.lines,
        "}",
        *printer.declarations.values(),
        # Without the last two, LLVM would split 512-bit vectors on some CPUs.
        'attributes #0 = { nounwind "no-builtins" "min-legal-vector-width"="512" '
        '"prefer-vector-width"="512" }',
        *(f"!{number} = {node}" for number, node in enumerate(printer.metadata)),
    ]
    return Module("\n".join(lines) + "\n", tuple(printer.needs.values()))


class Printer(ValuePrinter):
    def __init__(self, complex_in_memory: bool) -> None:
        super().__init__(complex_in_memory)
        self.stack: list[str] = []
        self.metadata = list(_METADATA)

    def run(self, body: list[s.Statement]) -> None:
        for statement in body:
            self.forget()
            self._statement(statement)

    def _statement(self, statement: s.Statement) -> None:
        match statement:
            case s.Declare(variable, value) if not variable.mutable:
                self.bound[variable] = self.value(value)
            case s.Declare(variable, value):
                self._slot(variable)
                self._assign(variable, self.value(value))
            case s.Assign(variable, value):
                self._assign(variable, self.value(value))
            case s.LocalArray(variable, length, zeroed):
                array = f"[{length} x {spell(variable.type.element)}]"
                self.stack.append(f"  {self.local(variable)} = alloca {array}, align 64")
                if zeroed:
                    size = f"i64 {length * variable.type.element.size}"
                    arguments = f"ptr {self.local(variable)}", "i8 0", size, "i1 false"
                    self.call("void", "llvm.memset.p0.i64", *arguments)
            case s.Store(pointer, at, value, mask):
                self.store(pointer, at, value, mask)
            case s.Effect(value):
                self.value(value)
            case s.If(condition, then, otherwise, rare):
                yes, no, after = self._labels("then", "else", "after")
                # Otherwise LLVM makes `a | b` two branches, each harder to predict than the whole.
                weights = ", !prof !1" if rare else ", !unpredictable !0"
                self.line(f"br {self.typed(condition)}, label %{yes}, label %{no}{weights}")
                for label, body in ((yes, then), (no, otherwise)):
                    self._begin(label)
                    self.run(body)
                    self.line(f"br label %{after}")
                self._begin(after)
            case s.For():
                self._for(statement)
            case s.While(condition, body):
                test, inside, after = self._labels("test", "body", "after")
                self._fall_into(test)
                self.line(f"br {self.typed(condition)}, label %{inside}, label %{after}")
                self._begin(inside)
                self.run(body)
                self.line(f"br label %{test}")
                self._begin(after)
            case s.Block(label, body):
                self.run(body)
                if label:
                    self._fall_into(f".end.{label}")
            case s.Leave(label):
                self._jump(f"br label %.end.{label}")
            case s.Return(value):
                self._jump("ret void" if value is None else f"ret {self.typed(value)}")

    def _for(self, loop: s.For) -> None:
        test, inside, after = self._labels("test", "body", "after")
        self._slot(loop.variable)
        self._assign(loop.variable, self.value(loop.start))
        stop = self.value(loop.stop)
        self._fall_into(test)
        counter = self.bound[loop.variable] = self.emit(
            f"load i64, ptr {self.local(loop.variable)}"
        )
        more = self.emit(f"icmp slt i64 {counter}, {stop}")
        self.line(f"br i1 {more}, label %{inside}, label %{after}")
        self._begin(inside)
        self.run(loop.body)
        self._assign(loop.variable, self.emit(f"add nsw i64 {counter}, {loop.step}"))
        hint = ""
        if loop.unrolled or loop.copies > 1:
            wanted = "!2" if loop.unrolled else f'!{{!"llvm.loop.unroll.count", i32 {loop.copies}}}'
            hint = f", !llvm.loop !{len(self.metadata)}"
            self.metadata.append(f"distinct !{{!{len(self.metadata)}, {wanted}}}")
        self.line(f"br label %{test}{hint}")
        self._begin(after)

    def _slot(self, variable: Var) -> None:
        self.stack.append(f"  {self.local(variable)} = alloca {spell(variable.type)}")

    def _assign(self, variable: Var, value: str) -> None:
        self.line(f"store {spell(variable.type)} {value}, ptr {self.local(variable)}")

    def _labels(self, *names: str) -> list[str]:
        return [f".{name}{len(self.lines)}" for name in names]

    def _begin(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def _fall_into(self, label: str) -> None:
        self.line(f"br label %{label}")
        self._begin(label)

    def _jump(self, instruction: str) -> None:
        self.line(instruction)
        self._begin(self._labels("dead")[0])
