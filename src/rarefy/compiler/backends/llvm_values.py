"""Prints expressions and memory accesses of the loop IR as LLVM instructions."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache

from rarefy.loops import elementary, tiles
from rarefy.loops.statements import Function
from rarefy.loops.types import BOOL, BYTES, Type
from rarefy.loops.values import (
    Const,
    Invoke,
    Lanes,
    Load,
    Op,
    Ramp,
    Symbol,
    Tile,
    Value,
    Var,
    any_lane,
    is_const,
    select,
    splat,
)

# Instructions by operand kind: signed, unsigned, float.
_BINARY = {
    "add": ("add", "add", "fadd"),
    "accumulate": ("add", "add", "fadd"),
    "mul": ("mul", "mul", "fmul"),
    "sub": ("sub", "sub", "fsub"),
    "div": ("sdiv", "udiv", "fdiv"),
    "rem": ("srem", "urem", "frem"),
    "shr": ("ashr", "lshr", ""),
    "lt": ("icmp slt", "icmp ult", "fcmp olt"),
    "le": ("icmp sle", "icmp ule", "fcmp ole"),
    "eq": ("icmp eq", "icmp eq", "fcmp oeq"),
    "ne": ("icmp ne", "icmp ne", "fcmp une"),
    **{name: (name, name, "") for name in ("and", "or", "xor", "shl")},
}
_INTRINSICS = ("fabs", "sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fmuladd", "fma")
ZEROS = Symbol(BYTES, "rarefy_zeros")  # as long as the widest vector
# A support function saves the registers that it uses, so the loops that call it spill none.
SUPPORT = "preserve_mostcc "
_PURE = " nounwind willreturn memory(none)"
_COMPLEX = "{double, double}"


@cache
def spell(type_: Type) -> str:
    if type_.kind == "float":
        name = "float" if type_.bits == 32 else "double"
    else:
        name = {"pointer": "ptr", "void": "void"}.get(type_.kind, f"i{type_.bits}")
    return name if type_.lanes == 1 else f"<{type_.lanes} x {name}>"


def _suffix(type_: Type) -> str:
    name = f"{'f' if type_.kind == 'float' else 'i'}{type_.bits}"
    return name if type_.lanes == 1 else f"v{type_.lanes}{name}"


def _literal(value: Const) -> str:
    type_, number = value.type, value.value
    if type_.lanes > 1:
        return f"splat ({spell(type_.scalar)} {_literal(Const(type_.scalar, number))})"
    if type_.kind == "float":
        if type_.bits == 32:
            (number,) = struct.unpack("f", struct.pack("f", number))
        return "0x" + struct.pack(">d", number).hex().upper()
    return "null" if type_.kind == "pointer" else str(number).lower()


def _sequence(type_: str, numbers: Sequence[int]) -> str:
    return f"<{len(numbers)} x {type_}> <{', '.join(f'{type_} {n}' for n in numbers)}>"


class ValuePrinter:
    def __init__(self, complex_in_memory: bool) -> None:
        self._complex_in_memory = complex_in_memory
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.needs: dict[str, Function] = {}
        self.bound: dict[Var, str] = {}
        self._printed: dict[Value, str] = {}
        self._factors: dict[str, tuple[str, str]] = {}  # of each floating product
        self._locals: dict[str, str] = {}

    def forget(self) -> None:
        """Shared subtrees are printed once, but only within a statement."""
        self._printed.clear()

    def local(self, variable: Var) -> str:
        """A number for a name, so that loops which differ only in names are the same code."""
        return self._locals.setdefault(variable.name, f"%v{len(self._locals)}")

    def line(self, instruction: str) -> None:
        self.lines.append("  " + instruction)

    def emit(self, instruction: str) -> str:
        name = f"%.{len(self.lines)}"
        self.lines.append(f"  {name} = {instruction}")
        return name

    def call(self, returns: str, name: str, *args: str, attributes: str = "") -> str:
        types = ", ".join(a[: a.index(">") + 1] if a[0] == "<" else a.split()[0] for a in args)
        self.declarations[name] = f"declare {returns} @{name}({types}){attributes}"
        return self._call(returns, f"@{name}", args)

    def typed(self, value: Value) -> str:
        return f"{spell(value.type)} {self.value(value)}"

    def value(self, value: Value) -> str:
        if isinstance(value, Const):
            return _literal(value)
        if isinstance(value, Var) and not value.mutable:
            return self.bound.get(value) or self.local(value)
        if value not in self._printed:
            self._printed[value] = self._compute(value)
        return self._printed[value]

    def store(self, pointer: Value, at: Value, value: Value, mask: Value) -> None:
        if isinstance(at, Tile):
            for row, part in tiles.stored(at, value):
                self.store(pointer, row, part, mask)
            return
        data, type_, size = self.typed(value), value.type, value.type.size
        if type_.lanes == 1:
            assert is_const(mask, True)
            self.line(f"store {data}, ptr {self._address(pointer, at)}")
            return
        if not (isinstance(at, Ramp) and is_const(at.step, 1)):
            name = f"scatter.{_suffix(type_)}.v{type_.lanes}p0"
            where = f"<{type_.lanes} x ptr> align {size} {self._address(pointer, at)}"
        elif is_const(mask, True):
            self.line(f"store {data}, ptr {self._address(pointer, at.base)}, align {size}")
            return
        else:
            name = f"store.{_suffix(type_)}.p0"
            where = f"ptr align {size} {self._address(pointer, at.base)}"
        self.call("void", f"llvm.masked.{name}", data, where, self.typed(splat(mask, type_.lanes)))

    def _call(self, returns: str, callee: str, args: tuple[str, ...]) -> str:
        instruction = f"call {returns} {callee}({', '.join(args)})"
        if not returns.endswith("void"):
            return self.emit(instruction)
        self.line(instruction)
        return ""

    def _compute(self, value: Value) -> str:
        type_ = spell(value.type)
        match value:
            case Var():
                return self.emit(f"load {type_}, ptr {self.local(value)}")
            case Ramp(base=base, step=step):
                lanes = value.type.lanes
                counting = _sequence(spell(base.type), range(lanes))
                steps = self.emit(f"mul {counting}, {self.value(splat(step, lanes))}")
                return self.emit(f"add {self.typed(splat(base, lanes))}, {steps}")
            case Lanes(items=items):
                vector = "poison"
                for lane, item in enumerate(items):
                    vector = self.emit(
                        f"insertelement {type_} {vector}, {self.typed(item)}, i64 {lane}"
                    )
                return vector
            case Symbol(name=name):
                self.declarations[name] = f"@{name} = external global [0 x i8]"
                return f"@{name}"
            case Tile():
                return self.value(tiles.positions(value))
            case Load(pointer=pointer, at=Tile() as tile, mask=mask):
                return self.value(tiles.loaded(pointer, tile, mask))
            case Load():
                return self._load(value)
            case Invoke(callee=callee):
                args = tuple(map(self.typed, value.args))
                if isinstance(callee, Value):
                    return self._call(type_, self.value(callee), args)
                if isinstance(callee, Function):
                    self.needs[callee.name] = callee
                    return self.call(SUPPORT + type_, callee.name, *args, attributes=" nounwind")
                return self.call(type_, callee, *args, attributes=" nounwind")
        assert isinstance(value, Op)
        return self._operation(value)

    def _address(self, pointer: Value, at: Value) -> str:
        element = spell(pointer.type.element)
        return self.emit(f"getelementptr {element}, {self.typed(pointer)}, {self.typed(at)}")

    def _or_zeros(self, condition: Value, address: str) -> str:
        # Choosing an address needs no branch, where skipping the load would.
        if is_const(condition, True):
            return address
        choice = f"{self.typed(condition)}, ptr {address}, {self.typed(ZEROS)}"
        return self.emit(f"select {choice}, !unpredictable !0")

    def _load(self, load: Load) -> str:
        pointer, at, mask, lanes = load.pointer, load.at, load.mask, load.type.lanes
        type_, size = spell(load.type), load.type.size
        if lanes == 1 or (isinstance(at, Ramp) and is_const(at.step, 1)):
            address = self._address(pointer, at.base if isinstance(at, Ramp) else at)
            if mask.type.lanes == 1 or is_const(mask, True):
                steady = ", !invariant.load !0" * (isinstance(pointer, Var) and pointer.readonly)
                address = self._or_zeros(mask, address)
                return self.emit(f"load {type_}, ptr {address}, align {size}{steady}")
            name, where = f"llvm.masked.load.{_suffix(load.type)}.p0", f"ptr align {size} {address}"
            return self.call(type_, name, where, self.typed(mask), f"{type_} zeroinitializer")
        # Idle lanes read element 0. A true masked gather is a chain of branches on many CPUs.
        base = self._or_zeros(any_lane(mask), self.value(pointer))
        offsets = self.typed(select(mask, at, 0))
        addresses = self.emit(f"getelementptr {spell(load.type.scalar)}, ptr {base}, {offsets}")
        gathered = self.call(
            type_,
            f"llvm.masked.gather.{_suffix(load.type)}.v{lanes}p0",
            f"<{lanes} x ptr> align {size} {addresses}",
            self.typed(Const(BOOL.widened(lanes), True)),
            f"{type_} poison",
        )
        if is_const(mask, True):
            return gathered
        return self.emit(f"select {self.typed(mask)}, {type_} {gathered}, {type_} zeroinitializer")

    def _operation(self, op: Op) -> str:
        name, first, type_ = op.name, op.args[0], spell(op.type)
        if name in _BINARY:
            instruction = _BINARY[name][{"int": 0, "float": 2}.get(first.type.kind, 1)]
            left, right = self.typed(first), self.value(op.args[1])
            # Only running sums become FMAs, and here, so that no pass of LLVM's changes a bit.
            if name == "accumulate" and right in self._factors:
                return self.call(
                    type_, f"llvm.fmuladd.{_suffix(op.type)}", *self._factors[right], left
                )
            result = self.emit(f"{instruction} {left}, {right}")
            if instruction == "fmul":
                self._factors[result] = left, f"{type_} {right}"
            return result
        if name in elementary.FUNCTIONS:
            return self.value(elementary.FUNCTIONS[name](*op.args))
        if name == "picked" and isinstance(lanes := op.args[1], Lanes):
            return self._picked(first, [int(self.value(lane)) for lane in lanes.items])
        args = list(map(self.typed, op.args))
        match name:
            case "select":
                chosen = self.emit(f"select {', '.join(args)}, !unpredictable !0")
                constants = all(isinstance(arm, Const) for arm in op.args[1:])
                return self._fenced(chosen, op.type) if constants else chosen
            case "neg":
                return self.emit(f"fneg {args[0]}")
            case "not":
                ones = Const(op.type, True if op.type.kind == "bool" else -1)
                return self.emit(f"xor {args[0]}, {_literal(ones)}")
            case "cast":
                cast = self.emit(f"{_conversion(first.type, op.type)} {args[0]} to {type_}")
                return cast if first.type.kind == "float" else self._fenced(cast, op.type)
            case "bitcast":
                return self.emit(f"bitcast {args[0]} to {type_}")
            case "offset":
                return self._address(*op.args)
            case "splat":
                one = self.emit(f"insertelement {type_} poison, {args[0]}, i64 0")
                everywhere = f"<{op.type.lanes} x i32> zeroinitializer"
                return self.emit(f"shufflevector {type_} {one}, {type_} poison, {everywhere}")
            case "slice" if op.type.lanes == 1:
                return self.emit(f"extractelement {', '.join(args)}")
            case "slice":
                start = int(self.value(op.args[1]))
                return self._picked(first, range(start, start + op.type.lanes))
            case "joined":
                order = list(range(op.type.lanes))
                return self.emit(f"shufflevector {', '.join(args)}, {_sequence('i32', order)}")
            case "interleaved":
                order = [n // 2 + n % 2 * first.type.lanes for n in range(op.type.lanes)]
                return self.emit(f"shufflevector {', '.join(args)}, {_sequence('i32', order)}")
            case "atomic_load":
                return self.emit(f"load atomic {type_}, {args[0]} seq_cst, align 8")
            case "atomic_add" | "atomic_exchange":
                kind = "add" if name == "atomic_add" else "xchg"
                return self.emit(f"atomicrmw {kind} {', '.join(args)} seq_cst")
        return self._function(op, args)

    def _fenced(self, name: str, type_: Type) -> str:
        """For a number that may be a choice between two constants. The fence is no instruction.

        On x86, LLVM 22 reads such a choice from a table. If it then finds the condition to be
        constant, and the number is spread over a vector, it aborts the process.
        """
        if type_.kind != "float" or type_.lanes > 1:
            return name
        spelled = spell(type_)
        return self.call(spelled, f"llvm.arithmetic.fence.{_suffix(type_)}", f"{spelled} {name}")

    def _picked(self, vector: Value, lanes: Sequence[int]) -> str:
        both = f"{self.typed(vector)}, {spell(vector.type)} poison"
        return self.emit(f"shufflevector {both}, {_sequence('i32', lanes)}")

    def _function(self, op: Op, args: list[str]) -> str:
        name, type_, suffix = op.name, spell(op.type), _suffix(op.args[0].type)
        match name:
            case "prefetch":
                return self.call("void", "llvm.prefetch.p0", *args, "i32 0", "i32 3", "i32 1")
            case "any":
                return self.call(type_, f"llvm.vector.reduce.or.{suffix}", *args)
            case "min" | "max":
                sign = "s" if op.type.kind == "int" else "u"
                return self.call(type_, f"llvm.{sign}{name}.{suffix}", *args)
            case "clz" | "ctz":
                return self.call(type_, f"llvm.ct{name[1]}z.{suffix}", *args, "i1 true")
            case "popcount":
                return self.call(type_, f"llvm.ctpop.{suffix}", *args)
        if name in _INTRINSICS:
            return self.call(type_, f"llvm.{name}.{suffix}", *args)
        assert op.type.lanes == 1, name
        side, _, function = name.rpartition(".")
        if not side:
            return self.call(type_, name + "f" * (op.type.bits == 32), *args, attributes=_PURE)
        if self._complex_in_memory:
            self.declarations[function] = _complex_adapter(function, len(args) // 2)
            pair = self._call(_COMPLEX, f"@{function}.parts", tuple(args))
        else:
            pair = self.call(_COMPLEX, function, *args, attributes=_PURE)
        return self.emit(f"extractvalue {_COMPLEX} {pair}, {int(side == 'imag')}")


def _complex_adapter(function: str, arity: int) -> str:
    """Defines a function that takes real and imaginary parts, and calls one that takes addresses.

    It is not inlined, so that LLVM sees it as pure and calls it once for both parts.
    """
    parts = ", ".join(f"double %re{n}, double %im{n}" for n in range(arity))
    addresses = ", ".join(f"ptr %z{n}" for n in range(arity + 1))  # the result's comes first
    lines = [
        f"declare void @{function}({addresses}) nounwind",
        f"define internal {_COMPLEX} @{function}.parts({parts}){_PURE} noinline {{",
        *(f"  %z{n} = alloca {_COMPLEX}, align 16" for n in range(arity + 1)),
    ]
    for n in range(arity):
        lines += [
            f"  %half{n} = insertvalue {_COMPLEX} poison, double %re{n}, 0",
            f"  %whole{n} = insertvalue {_COMPLEX} %half{n}, double %im{n}, 1",
            f"  store {_COMPLEX} %whole{n}, ptr %z{n + 1}",
        ]
    lines += [
        f"  call void @{function}({addresses})",
        f"  %result = load {_COMPLEX}, ptr %z0",
        f"  ret {_COMPLEX} %result",
    ]
    return "\n".join([*lines, "}"])


def _conversion(source: Type, to: Type) -> str:
    match source.kind, to.kind:
        case "pointer", "pointer":
            return "bitcast"
        case "pointer", _:
            return "ptrtoint"
        case _, "pointer":
            return "inttoptr"
        case "float", "float":
            return "fpext" if to.bits > source.bits else "fptrunc"
        case "float", _:
            return "fptosi" if to.kind == "int" else "fptoui"
        case _, "float":
            return "sitofp" if source.kind == "int" else "uitofp"
    if to.bits > source.bits:
        return "sext" if source.kind == "int" else "zext"
    return "trunc" if to.bits < source.bits else "bitcast"
