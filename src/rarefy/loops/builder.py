"""Writes a function of the loop IR with `with` blocks that have the shape of the result."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cache, wraps

from rarefy.loops import statements as s
from rarefy.loops.types import VOID, Type
from rarefy.loops.values import (
    TRUE,
    Const,
    Invoke,
    Lanes,
    Op,
    Operand,
    Ramp,
    Tile,
    Value,
    Var,
    cast,
    const,
    index,
    is_const,
    splat,
)


class Builder:
    def __init__(self) -> None:
        self._body: list[s.Statement] = []
        self._parameters: list[Var] = []
        self._uses: dict[str, int] = {}

    def function(self, name: str, returns: Type = VOID) -> s.Function:
        return s.Function(name, tuple(self._parameters), returns, self._body)

    def parameter(self, name: str, type_: Type) -> Var:
        self._parameters.append(Var(type_, self._fresh(name)))
        return self._parameters[-1]

    def let(self, name: str, value: Value) -> Value:
        """Compute `value` here, once."""
        if isinstance(value, Const) or (isinstance(value, Var) and not value.mutable):
            return value
        if isinstance(value, Ramp):
            return Ramp(value.type, self.let(name, value.base), self.let("step", value.step))
        if isinstance(value, Tile):
            down, across = self.let("step", value.down), self.let("step", value.across)
            return replace(value, base=self.let(name, value.base), down=down, across=across)
        if isinstance(value, Lanes):
            return Lanes(value.type, tuple(self.let(name, item) for item in value.items))
        named = Var(value.type, self._fresh(name))
        self._body.append(s.Declare(named, value))
        return named

    def input(self, name: str, pointer: Value) -> Value:
        """Name a pointer to memory that stays as it is, so that its loads can leave loops."""
        named = Var(pointer.type, self._fresh(name), readonly=True)
        self._body.append(s.Declare(named, pointer))
        return named

    def variable(self, name: str, initial: Operand) -> Var:
        value = initial if isinstance(initial, Value) else index(initial)
        variable = Var(value.type, self._fresh(name), mutable=True)
        self._body.append(s.Declare(variable, value))
        return variable

    def array(self, name: str, element: Type, length: int, zeroed: bool = True) -> Var:
        """Memory that lasts until the function returns."""
        variable = Var(element.pointer(), self._fresh(name))
        self._body.append(s.LocalArray(variable, length, zeroed))
        return variable

    def set(self, variable: Var, value: Operand) -> None:
        if value is not variable:
            self._body.append(s.Assign(variable, _fitted(value, variable.type)))

    def store(self, pointer: Value, at: Operand, value: Operand, mask: Value = TRUE) -> None:
        where = index(at)
        type_ = pointer.type.element.widened(where.type.lanes)
        self._body.append(s.Store(pointer, where, _fitted(value, type_), mask))

    def call(self, callee: s.Function | str | Value, *args: Operand, returns: Type = VOID) -> Value:
        """Call for the effect. `returns` is for a callee that is a name or an address."""
        if isinstance(callee, s.Function):
            return self._do(invoke(callee, *args))
        values = tuple(a if isinstance(a, Value) else index(a) for a in args)
        return self._do(Invoke(returns, callee, values))

    def atomic(self, name: str, pointer: Value, value: Operand) -> Value:
        """`add` or `exchange`, fully ordered. Gives the old contents."""
        return self._do(Op(pointer.type.element, f"atomic_{name}", (pointer, index(value))))

    def prefetch(self, pointer: Value) -> None:
        self._do(Op(VOID, "prefetch", (pointer,)))

    def ret(self, value: Value | None = None) -> None:
        self._body.append(s.Return(value))

    def leave(self, label: str) -> None:
        self._body.append(s.Leave(label))

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        if is_const(condition, True):
            yield
            return
        with self._into([]) as body:
            yield
        if body and not is_const(condition, False):
            self._body.append(s.If(condition, body, [], rare))

    def branches(
        self, condition: Value
    ) -> tuple[AbstractContextManager[object], AbstractContextManager[object]]:
        """The two arms of an if, to be entered one after the other."""
        if isinstance(condition, Const):
            return self.when(condition), self.when(~condition)
        self._body.append(branch := s.If(condition, [], [], False))
        return self._into(branch.then), self._into(branch.otherwise)

    @contextmanager
    def loop(
        self,
        name: str,
        start: Operand,
        stop: Operand,
        step: int = 1,
        unrolled: bool = False,
        copies: int = 1,
    ) -> Iterator[Value]:
        """Count upward. The bounds are read once, before the first round."""
        first, last = index(start), self.let("stop", index(stop))
        if isinstance(first, Const) and isinstance(last, Const):
            rounds = len(range(first.value, last.value, step))
            if rounds <= 1:
                with self._into(self._body if rounds else []):
                    yield first
                return
        else:
            unrolled = False
        counter = Var(first.type, self._fresh(name))
        with self._into([]) as body:
            yield counter
        self._body.append(s.For(counter, first, last, step, body, unrolled, copies))

    @contextmanager
    def repeat(self, condition: Value = TRUE) -> Iterator[str]:
        """A while loop. Gives the label by which to leave it."""
        with self.block("done") as label:
            with self._into([]) as body:
                yield label
            self._body.append(s.While(condition, body))

    @contextmanager
    def block(self, name: str) -> Iterator[str]:
        label = self._fresh(name)
        with self._into([]) as body:
            yield label
        self._body.append(s.Block(label, body))

    def at_start(self) -> AbstractContextManager[object]:
        """A place for statements that are found to be needed only later. Enter it any time."""
        self._body.append(block := s.Block("", []))
        return _Reentry(self, block.body)

    @contextmanager
    def _into(self, body: list[s.Statement]) -> Iterator[list[s.Statement]]:
        outer, self._body = self._body, body
        try:
            yield body
        finally:
            self._body = outer

    def _do(self, value: Value) -> Value:
        if value.type != VOID:
            return self.let("result", value)
        self._body.append(s.Effect(value))
        return value

    def _fresh(self, name: str) -> str:
        # Names come from the compiler, never from users. The mark keeps `t` + 1 apart from `t1`.
        count = self._uses[name] = self._uses.get(name, 0) + 1
        return name if count == 1 else f"{name}_{count}"


class _Reentry(AbstractContextManager[object]):
    def __init__(self, code: Builder, body: list[s.Statement]) -> None:
        self._code, self._body = code, body

    def __enter__(self) -> None:
        self._outer, self._code._body = self._code._body, self._body

    def __exit__(self, *_: object) -> None:
        self._code._body = self._outer


def _fitted(value: Operand, type_: Type) -> Value:
    if not isinstance(value, Value):
        return const(type_, value)
    return splat(cast(value, type_.scalar), type_.lanes)


def invoke(function: s.Function, *args: Operand) -> Value:
    fitted = (_fitted(a, p.type) for a, p in zip(args, function.parameters, strict=True))
    return Invoke(function.returns, function, tuple(fitted))


def atomic_load(pointer: Value) -> Value:
    return Op(pointer.type.element, "atomic_load", (pointer,))


def routine(
    returns: Type = VOID, **parameters: Type
) -> Callable[[Callable[..., None]], Callable[[], s.Function]]:
    """Turn `def name(code, *parameters)` into a support function, built when first asked for."""

    def decorate(write: Callable[..., None]) -> Callable[[], s.Function]:
        @cache
        @wraps(write)
        def build() -> s.Function:
            code = Builder()
            write(code, *(code.parameter(*item) for item in parameters.items()))
            return code.function(f"rarefy_{write.__name__.strip('_')}", returns)

        return build

    return decorate
