"""Trees of plain records: frozen dataclasses, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def mapped(tree: T, kind: type, change: Callable[[Any], Any], atoms: tuple[type, ...] = ()) -> T:
    """With each record of this kind changed. It does not look inside `atoms`."""
    done: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        if isinstance(node, kind):
            return change(node)
        if isinstance(node, (str, int, *atoms)) or not node:
            return node
        if id(node) not in done:
            done[id(node)] = rebuilt(node)
        return done[id(node)]

    def rebuilt(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: visit(value) for key, value in node.items()}
        if isinstance(node, tuple):
            old: Any = node
        else:
            old = [getattr(node, name) for name in getattr(node, "__dataclass_fields__", ())]
        new = [visit(part) for part in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return node
        return tuple(new) if type(node) is tuple else type(node)(*new)

    result: T = visit(tree)
    return result
