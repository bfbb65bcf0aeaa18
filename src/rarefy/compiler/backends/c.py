"""Prints functions of the loop IR as C11."""

from __future__ import annotations

import math

from rarefy.compiler.backends.source import SYMBOLS, SourcePrinter
from rarefy.loops import statements as s
from rarefy.loops.dead_code import without_dead_code
from rarefy.loops.lanes import without_vectors
from rarefy.loops.types import Type
from rarefy.loops.values import Const, Invoke, Load, Op, Value, Var, is_const

_WRAPPING = ("add", "sub", "mul")

PRELUDE = """\
#define _DEFAULT_SOURCE
#include <complex.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// These passes would take a loop over lanes apart before it can become one vector.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-loop-unroll-and-jam", "no-tree-loop-distribute-patterns")
#endif

#ifdef MADV_HUGEPAGE
#define HUGE_PAGES MADV_HUGEPAGE
#else
#define HUGE_PAGES 0
#endif

// Integers wrap, as in NumPy.
#define ADD(type, a, b) ((type)((uint64_t)(a) + (uint64_t)(b)))
#define SUB(type, a, b) ((type)((uint64_t)(a) - (uint64_t)(b)))
#define MUL(type, a, b) ((type)((uint64_t)(a) * (uint64_t)(b)))
static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a < b ? b : a; }
static inline uint64_t min_uint(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t max_uint(uint64_t a, uint64_t b) { return a < b ? b : a; }
#define BITCAST(from, to, x) ((union { from in; to out; }){x}.out)
#define COMPLEX(re, im) ((union { double parts[2]; double complex z; }){{re, im}}.z)
"""


def spell(type_: Type) -> str:
    assert type_.lanes == 1
    match type_.kind:
        case "pointer":
            return spell(type_.element) + "*"
        case "float":
            return "float" if type_.bits == 32 else "double"
        case "bool" | "void":
            return type_.kind
    return f"{type_.kind}{max(type_.bits, 8)}_t"  # a short mask has fewer bits


def print_c(functions: list[s.Function]) -> str:
    """The functions as static ones, each after the support functions that it calls."""
    printed: dict[str, str] = {}

    def add(function: s.Function) -> None:
        printer = _Printer()
        printer.run(without_vectors(without_dead_code(function.body)), 1)
        for needed in printer.needs.values():
            if needed.name not in printed:
                add(needed)
        parameters = ", ".join(f"{spell(p.type)} {p.name}" for p in function.parameters)
        head = f"static {spell(function.returns)} {function.name}({parameters}) {{"
        printed[function.name] = "\n".join([head, *printer.lines, "}\n"])

    for function in functions:
        add(function)
    return "\n".join(printed.values())


class _Printer(SourcePrinter):
    indent = "  "

    def __init__(self) -> None:
        super().__init__()
        self.needs: dict[str, s.Function] = {}
        self._left: set[str] = set()

    def statement(self, statement: s.Statement, depth: int) -> None:
        def nest(head: str, body: list[s.Statement]) -> None:
            self.line(depth, head + " {")
            self.run(body, depth + 1)
            self.line(depth, "}")

        match statement:
            case s.Declare(variable, value):
                self.line(depth, f"{spell(variable.type)} {variable.name} = {self.top(value)};")
            case s.LocalArray(variable, length, zeroed):
                element = spell(variable.type.element)
                self.line(depth, f"{element} {variable.name}[{length}]{' = {0}' * zeroed};")
            case s.Assign(variable, value):
                self.line(depth, f"{variable.name} = {self.top(value)};")
            case s.Store(pointer, at, value, _):
                self.line(depth, f"{self.value(pointer)}[{self.top(at)}] = {self.top(value)};")
            case s.Effect(value):
                self.line(depth, f"{self.top(value)};")
            case s.If(condition, then, otherwise, _):
                nest(f"if ({self.top(condition)})", then)
                if otherwise:
                    self.lines.pop()
                    nest("} else", otherwise)
            case s.For(Var(name=name), start, stop, step, body, _):
                bounds = f"{name} = {self.top(start)}; {name} < {self.value(stop)}"
                nest(f"for (int64_t {bounds}; {name} += {step})", body)
            case s.While(condition, body):
                nest(f"while ({self.top(condition)})", body)
            case s.Block(label, body):
                self.run(body, depth)
                if label in self._left:
                    self.line(depth, f"{label}:;")
            case s.Leave(label):
                self._left.add(label)
                self.line(depth, f"goto {label};")
            case s.Return(value):
                self.line(depth, "return;" if value is None else f"return {self.top(value)};")

    def value(self, value: Value) -> str:
        match value:
            case Const():
                return _literal(value)
            case Var(name=name):
                return name
            case Load(pointer=pointer, at=at, mask=mask):
                element = f"{self.value(pointer)}[{self.top(at)}]"
                return element if is_const(mask, True) else f"({self.value(mask)} ? {element} : 0)"
            case Invoke(callee=s.Function() as callee, args=args):
                self.needs[callee.name] = callee
                return self.applied(callee.name, args)
            case Invoke(callee=str(name), args=args):
                return self.applied(name, args)
        assert isinstance(value, Op)
        return self._operation(value)

    def _operation(self, op: Op) -> str:
        name, type_, args = op.name, spell(op.type), list(map(self.value, op.args))
        if name in SYMBOLS:
            joined = f" {SYMBOLS[name]} ".join
            if name == "shl":
                args[0] = f"(uint64_t){args[0]}"
            if op.type.kind not in ("int", "uint"):
                return f"({joined(args)})"
            if op.type.wraps and name in _WRAPPING:  # C leaves signed overflow undefined
                return f"{name.upper()}({type_}, {', '.join(args)})"
            exact = op.type.bits == 64 and name != "shl"
            return f"({joined(args)})" if exact else f"(({type_})({joined(args)}))"
        match name:
            case "select":
                return f"({args[0]} ? {args[1]} : {args[2]})"
            case "neg":
                return f"(-{args[0]})"
            case "not":
                return f"(!{args[0]})" if op.type.kind == "bool" else f"(({type_})~{args[0]})"
            case "cast":
                return f"(({type_}){args[0]})"
            case "bitcast":
                return f"BITCAST({spell(op.args[0].type)}, {type_}, {args[0]})"
            case "min" | "max":
                return f"(({type_}){name}_{op.type.kind}({', '.join(args)}))"
            case "clz" | "ctz" | "popcount":
                return f"(({type_})__builtin_{name}ll({args[0]}))"
            case "prefetch":
                return f"__builtin_prefetch({args[0]})"
            case "atomic_load" | "atomic_add" | "atomic_exchange":
                builtin = "fetch_add" if name == "atomic_add" else name[7:] + "_n"
                return f"__atomic_{builtin}({', '.join(args)}, __ATOMIC_SEQ_CST)"
        side, _, function = name.rpartition(".")
        if not side:
            return f"{name}{'f' * (op.type.bits == 32)}({', '.join(args)})"
        pairs = (f"COMPLEX({re}, {im})" for re, im in zip(args[::2], args[1::2], strict=True))
        return f"c{side}({function}({', '.join(pairs)}))"


def _literal(constant: Const) -> str:
    type_, number = constant.type, constant.value
    if type_.kind == "float":
        if math.isfinite(number):
            text = repr(number) + "f" * (type_.bits == 32)
        else:
            text = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}[repr(number)]
    elif type_.kind == "bool":
        text = str(number).lower()
    elif number == -(2**63):
        text = "INT64_MIN"
    else:
        text = str(number) + "u" * (type_.kind == "uint" and type_.bits > 16)
    return f"({text})" if text[0] == "-" else text
