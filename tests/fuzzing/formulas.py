"""Draws formulas over two long indices, and says which of them must cost their entries.

What a formula is where all its sparse operands have gaps is its background. The manual's list of
what visits every point is stated in those terms, and `Formula.listed` is that list.
"""

import math
import random
from typing import NamedTuple

import numpy as np

import rarefy as rf

MOST_PRODUCTS = 10
MOST_GROWTH = 64  # at 16 times the side, a vector costs 16 times as much, and every point 256


class Term(NamedTuple):
    text: str
    varies: frozenset = frozenset()  # the indices along which the background does
    products: float = 1  # when it is multiplied out; infinite under a function of both indices
    zero: bool = False  # the background is a gap's zero


class Formula(NamedTuple):
    source: str
    names: tuple
    listed: bool


class Drawer:
    def __init__(self, rng):
        self.rng, self.names = rng, []

    def name(self, kind):
        self.names.append(f"{kind}{len(self.names)}")
        return self.names[-1]

    def sparse(self):
        matrix = f"{self.name('A')}[{self.rng.choice(['i,j', 'i,j', 'j,i'])}]"
        index = self.rng.choice("ij")
        forms = [
            lambda: matrix,
            lambda: matrix,
            lambda: matrix,
            lambda: f"float64({matrix} > {self.name('t')})",
            lambda: f"where(i != j, {matrix}, 1)",
            lambda: f"({matrix} / {self.name('d')}[{index}])",
            lambda: f"({matrix} * (i < j))",
        ]
        return Term(self.rng.choice(forms)(), zero=True)

    def dense(self):
        index, draw = self.rng.choice("ij"), self.rng.random()
        if draw < 0.2:
            return Term(self.name("t"))
        if draw < 0.4:
            product = f"sum({self.name('U')}[i,l] * {self.name('U')}[j,l], l)"
            return Term(product, frozenset("ij"))
        if draw < 0.5:
            return Term(f"sum({self.name('A')}[{index},k], k)", frozenset(index))
        return Term(f"{self.name('x')}[{index}]", frozenset(index))

    def term(self, depth):
        """It holds a sparse matrix."""
        if not depth:
            return self.sparse()
        a, draw = self.term(depth - 1), self.rng.random()
        if draw < 0.15:
            products = a.products * (a.products + 1) / 2
            return Term(f"({a.text})**2", a.varies, products, a.zero)
        if draw < 0.3:
            function = self.rng.choice(["abs", "tanh", "exp"])
            products = math.inf if len(a.varies) == 2 else 1
            return Term(f"{function}({a.text})", a.varies, products, a.zero and function != "exp")
        b = self.dense() if self.rng.random() < 0.7 else self.sparse()
        if draw < 0.6:
            if a.zero or b.zero:
                return Term(f"({a.text} * {b.text})", zero=True)
            return Term(f"({a.text} * {b.text})", a.varies | b.varies, a.products * b.products)
        if draw < 0.7:
            return Term(f"where({self.sparse().text}, {b.text}, {a.text})", *a[1:])
        text, zero = f"({a.text} {self.rng.choice('+-')} {b.text})", a.zero and b.zero
        return Term(text, a.varies | b.varies, a.products + b.products, zero)


def draw_formula(seed):
    drawer = Drawer(rng := random.Random(seed))
    term, over = drawer.term(rng.choice([1, 2, 2, 3])), rng.choice(["", "j", "j", "i", "i, j"])
    function = rng.choice(["sum", "sum", "sum", "max"])
    left = ",".join(index for index in "ij" if index not in over)
    body = f"{function}({term.text}, {over})" if over else term.text
    source = f"R[{left}] = {body}" if left else f"R = {body}"
    if not over:
        listed = bool(term.varies)
    elif function == "max":
        listed = len(term.varies) == 2 or (len(over) == 1 and over in term.varies)
    else:
        listed = len(term.varies) == 2 and term.products > MOST_PRODUCTS
    return Formula(
        source, tuple(n for n in drawer.names if f"{n}[" in source or n[0] == "t"), listed
    )


def operands(formula, side):
    """A matrix has the same entries at any side. What is dense along a side grows with it."""
    rng = np.random.default_rng(0)
    kinds = {
        "A": lambda: rf.from_coords(rng.integers(4000, size=(2, 3000)), 1.0, (side, side), "csr"),
        "d": lambda: rf.asarray(np.ones(side), "csf"),
        "U": lambda: np.ones((side, 4)),
        "x": lambda: np.ones(side),
        "t": lambda: 0.5,
    }
    return {name: kinds[name[0]]() for name in formula.names}


def growth(formula, side=8000, factor=16):
    """The planned cost at a longer side, over that at a shorter one."""
    kernel = rf.kernel(formula.source, threads=1)
    plans = (kernel._planned(None, operands(formula, n)) for n in (side, factor * side))
    short, long = (sum(step.cost for step in plan.steps) for plan in plans)
    return long / short
