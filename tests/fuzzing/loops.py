"""Draws loops in order, and runs the same loops in Python over dense arrays of integers.

A piece of a program is a pair: its text, and a function from the indices' values to its own.
"""

import itertools
import operator
import random
import re

import numpy as np

from fuzzing.indexed import index_array
from fuzzing.programs import Case, Term
from fuzzing.targets import draw_rules, draw_target
from fuzzing.tensors import draw_operand

RANKS = {"x": 1, "F": 2, "t": 0, "A": 2, "b": 1}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


class LoopDrawer:
    def __init__(self, rng):
        self.rng, self.side, self.lines, self.writes = rng, rng.choice([1, 2, 5, 6, 9]), [], []
        self.operands = {"t": np.array(1), "p": index_array(rng, self.side, self.side)}
        self.values, self.fills, self.stored = {"t": np.array(1)}, {}, {"t": np.array(True)}
        for name in "xFAb":
            drawn = draw_operand(rng, (self.side,) * RANKS[name], "int64", rng.random() < 0.7)
            self.operands[name], self.values[name] = drawn[0], drawn[1].copy()
            self.fills[name], self.stored[name] = drawn[2:]

    def subscript(self, scope):
        rng, index, draw = self.rng, self.rng.choice(scope), self.rng.random()
        if draw < 0.8:
            return index, lambda at: at[index]
        if draw < 0.9:
            shift = rng.choice([-1, 1])
            return f"{index} + {shift}", lambda at: at[index] + shift
        p = self.operands["p"]
        return f"p[{index}]", lambda at: int(p[at[index]]) if 0 <= at[index] < self.side else 0

    def place(self, name, scope):
        parts = [self.subscript(scope) for _ in range(RANKS[name])]
        text = f"{name}[{', '.join(text for text, _ in parts)}]" if parts else name
        return text, lambda at: tuple(value(at) for _, value in parts)

    def inside(self, point):
        return all(0 <= coordinate < self.side for coordinate in point)

    def term(self, scope, depth):
        rng, draw = self.rng, self.rng.random()
        if not depth or draw < 0.15:
            text, place = self.place(name := rng.choice("xxFFAAbt"), scope)
            values, fill = self.values[name], self.fills.get(name)
            return text, lambda at: int(values[place(at)] if self.inside(place(at)) else fill)
        if draw < 0.4 and "k" not in scope:
            (text, term), name = (
                self.term([*scope, "k", "k"], depth - 1),
                rng.choice(["sum", "sum", "max"]),
            )
            combine = {"sum": sum, "max": max}[name]
            return f"{name}({text}, k)", lambda at: _wrapped(
                combine(term(at | {"k": k}) for k in range(self.side))
            )
        (left, a), (right, b) = self.term(scope, depth - 1), self.term(scope, depth - 1)
        if draw < 0.5:
            low, high = rng.choice(scope), rng.choice(scope)
            return f"where({low} < {high}, {left}, 0)", lambda at: a(at) * (at[low] < at[high])
        symbol = rng.choice("+-**")
        return f"({left} {symbol} {right})", lambda at: _wrapped(OPERATORS[symbol](a(at), b(at)))

    def statement(self, loops, indent):
        rng, name = self.rng, self.rng.choice("xxFFt")
        left, place = self.place(name, [*loops, *rng.choice(["", "r", "rr", "rs"])])
        own = [index for index in "rs" if re.search(rf"\b{index}\b", left)]
        (right, term), symbol = self.term([*loops, *own], 2), rng.choice(["", "", "+", "+", "*"])
        right = f"1 * {right}" if own else right  # a reduction at the top would combine the terms
        self.lines.append(f"{indent}{left} {symbol}= {right}")
        self.writes.append((name, symbol))

        def run(at):
            points = itertools.product(range(self.side), repeat=len(own))
            points = [at | dict(zip(own, point, strict=True)) for point in points]
            new, values = {}, self.values[name]
            for where, value in [(place(point), term(point)) for point in points]:
                if self.inside(where) and self.stored[name][where]:
                    old = new.get(where, int(values[where]) if symbol else 0)
                    new[where] = _wrapped(OPERATORS[symbol or "+"](old, value))
            for where, value in new.items():
                values[where] = value

        return run

    def loop(self, outer, indent):
        rng, index = self.rng, "ij"[len(outer)]
        bounds = ["n", "n", "n", "1, n", "n - 1, -1, -1", "0, n + 1, 2"]
        bounds += ["i", "i + 1, n", "i, 0, -2"] * len(outer)
        values = f"range({rng.choice(bounds)})"
        values = f"reversed({values})" if rng.random() < 0.3 and "-2" not in values else values
        self.lines.append(f"{indent}for {index} in {values}:")
        inside = [*outer, index], indent + "    "
        body = [
            self.loop(*inside) if not outer and rng.random() < 0.4 else self.statement(*inside)
            for _ in range(rng.choice([1, 1, 2, 3]))
        ]

        def run(at):
            for value in eval(values, {"n": self.side, **at}):
                for part in body:
                    part(at | {index: value})

        return run


def draw_loops(seed):
    rng = random.Random(seed)
    while True:
        drawer = LoopDrawer(rng)
        loops = [drawer.loop([], "") for _ in range(rng.choice([1, 1, 2]))]
        result, assigned = drawer.writes[-1][0], {name for name, s in drawer.writes if not s}
        if {name for name, _ in drawer.writes} <= assigned | {result}:  # only it may be updated
            break
    for loop in loops:
        loop({})
    source = "\n".join(drawer.lines)
    words, answer = set(re.findall(r"\w+", source)), drawer.values[result]
    operands = {n: v for n, v in (drawer.operands | {"n": drawer.side}).items() if n in words}
    sizes = dict.fromkeys(sorted(words & set("krs")), drawer.side)
    options = {"threads": rng.choice([1, 2])}
    if rng.random() < 0.15:
        options["vector_width"] = rng.choice([1, 2, 16])
    planning = draw_target(rng, options["threads"]), draw_rules(rng)
    answer = Term("", answer, doubt=np.zeros(answer.shape, bool))
    updated = None if result in assigned else result
    return Case(source, operands, sizes, options, answer, False, *planning, updated)
