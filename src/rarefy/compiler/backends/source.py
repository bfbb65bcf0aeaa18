"""What the C printer and the pseudo-code printer have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

from rarefy.loops.statements import Statement
from rarefy.loops.values import Value

SYMBOLS = {
    **{"add": "+", "accumulate": "+", "offset": "+", "sub": "-", "mul": "*", "div": "/"},
    **{"rem": "%", "and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!="},
}


class SourcePrinter(ABC):
    indent: str

    def __init__(self) -> None:
        self.lines: list[str] = []

    @abstractmethod
    def statement(self, statement: Statement, depth: int) -> None: ...

    @abstractmethod
    def value(self, value: Value) -> str:
        """Text that is safe beside any operator. If it starts with `(`, that encloses it all."""

    def run(self, body: list[Statement], depth: int) -> None:
        for statement in body:
            self.statement(statement, depth)

    def line(self, depth: int, text: str) -> None:
        self.lines.append(self.indent * depth + text)

    def top(self, value: Value) -> str:
        text = self.value(value)
        return text[1:-1] if text[0] == "(" and text[-1] == ")" else text

    def applied(self, name: str, args: tuple[Value, ...]) -> str:
        return f"{name}({', '.join(map(self.top, args))})"
