"""Prints loops for a person to read: no types, no casts, and no rare paths."""

from __future__ import annotations

from rarefy.compiler.backends.source import SYMBOLS, SourcePrinter
from rarefy.loops import statements as s
from rarefy.loops.values import Const, Invoke, Lanes, Load, Op, Ramp, Tile, Value, Var, is_const


def print_pseudo(body: list[s.Statement], depth: int) -> str:
    printer = _Printer()
    printer.run(body, depth)
    return "\n".join(printer.lines)


class _Printer(SourcePrinter):
    indent = "    "

    def statement(self, statement: s.Statement, depth: int) -> None:
        def nest(head: str, body: list[s.Statement]) -> None:
            self.line(depth, head + ":")
            self.run(body, depth + 1)

        match statement:
            case s.Declare(variable, value) | s.Assign(variable, value):
                self.line(depth, f"{variable.name} = {self.top(value)}")
            case s.Store(pointer, at, value, mask):
                self.line(depth, f"{self._element(pointer, at, mask)} = {self.top(value)}")
            case s.Effect(value):
                self.line(depth, self.top(value))
            case s.If(condition, then, otherwise, rare=False):
                nest(f"if {self.top(condition)}", then)
                if otherwise:
                    nest("else", otherwise)
            case s.For(variable, start, stop, step, body, _):
                by = f" by {step}" if step > 1 else ""
                nest(f"for {variable.name} in {self.value(start)} .. {self.value(stop)}{by}", body)
            case s.While(condition, body):
                nest(f"while {self.top(condition)}", body)
            case s.Block(_, body):
                self.run(body, depth)
            case s.Leave():
                self.line(depth, "break")

    def value(self, value: Value) -> str:
        match value:
            case Const(value=number):
                return "END" if number == 2**63 - 1 else str(number)
            case Var(name=name):
                return name
            case Ramp(base=base, step=step):
                steps = "" if is_const(step, 1) else f" * {self.value(step)}"
                return f"({self.value(base)} + <0..{value.type.lanes}>{steps})"
            case Tile(base=base, down=down, across=across, rows=rows):
                sides = (down, f"<{rows} rows>"), (across, f"<0..{value.type.lanes // rows}>")
                moves = (f" + {by} * {self.value(n)}" for n, by in sides if not is_const(n, 0))
                return f"({self.value(base)}{''.join(moves)})"
            case Lanes(items=items):
                return f"<{', '.join(map(self.top, items))}>"
            case Load(pointer=pointer, at=at, mask=mask):
                return self._element(pointer, at, mask)
            case Invoke(callee=callee, args=args):
                name = callee.name if isinstance(callee, s.Function) else str(callee)
                return self.applied(name.removeprefix("rarefy_"), args)
        assert isinstance(value, Op)
        if value.name in ("cast", "splat", "joined"):
            return self.value(value.args[0])
        if value.name in SYMBOLS:
            return "(" + f" {SYMBOLS[value.name]} ".join(map(self.value, value.args)) + ")"
        if value.name == "select":
            condition, chosen, otherwise = map(self.value, value.args)
            return f"({chosen} if {condition} else {otherwise})"
        return self.applied(value.name, value.args)

    def _element(self, pointer: Value, at: Value, mask: Value) -> str:
        guard = "" if is_const(mask, True) else f" if {self.top(mask)}"
        return f"{self.value(pointer)}[{self.top(at)}{guard}]"
