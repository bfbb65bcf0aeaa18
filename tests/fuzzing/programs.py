"""Draws a program, and works out its answer with dense NumPy along the way.

Every array has one axis for each of the program's indices, of length 1 where it is not used.
"""

import operator
import random
import re
from dataclasses import dataclass
from functools import reduce

import numpy as np

import rarefy as rf
from fuzzing.targets import draw_rules, draw_target
from fuzzing.tensors import COMMON, DTYPES, draw_format, draw_operand, draw_twin, draw_values

INDICES = "ijkpq"
SYMBOLS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "&": operator.and_, "|": operator.or_},
    **{"^": operator.xor, "<<": operator.lshift, ">>": operator.rshift, "**": operator.pow},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge},
}
# fmt: off
SMOOTH = ["exp", "sin", "cos", "tanh", "arctan", "expm1", "exp2", "sinh", "arcsinh", "cbrt", "sqrt",
          "log", "log1p", "hypot", "logaddexp", "deg2rad"]
STEADY = ["abs", "negative", "square", "conj", "real", "imag", "minimum", "maximum", "fmin", "fmax",
          "fabs"]
SHARP = ["sign", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "invert",
         "logical_not", "logical_and", "logical_or", "logical_xor", "fmod", "gcd", "lcm",
         "heaviside", "bitwise_count"]
# fmt: on
REDUCTIONS = ["sum", "sum", "sum", "prod", "max", "min", "any", "all"]


@dataclass
class Term:
    text: str
    value: object
    free: frozenset = frozenset()
    # Where NumPy is not the last word: a strong zero, the sign of a zero, or the order of a sum.
    doubt: object = False
    error: float = 0.0  # relative rounding; a step function is never put on top of any
    pattern: object = True  # where a sum of products has entries


@dataclass
class Case:
    source: str
    operands: dict
    sizes: dict
    options: dict
    answer: Term
    exact_pattern: bool = False
    target: object = None
    forced: frozenset = frozenset()
    updated: str | None = None


class Unsuitable(Exception):
    """NumPy has no answer for this draw."""


def rounding(value):
    dtype = np.asarray(value).dtype
    bits = dtype.itemsize * 8 // (2 if dtype.kind == "c" else 1)
    return {16: 2e-2, 32: 1e-5, 64: 1e-12}[bits] if dtype.kind in "fcV" else 0.0


def odd(value):
    return ~np.isfinite(value) if rounding(value) else np.zeros(np.shape(value), bool)


def _where(condition, a, b):
    # NumPy makes float32 of a Python float and then bfloat16, but bfloat16 of the reverse.
    chosen = np.where(condition, a, b)
    return (
        chosen.astype(b.dtype) if type(a) is float and np.asarray(b).dtype.kind == "V" else chosen
    )


class Drawer:
    large, longest_side, largest_operand = False, 250, 6000
    gaps = ()  # the fill values to draw from, if not mostly 0

    def __init__(self, rng, plain):
        self.rng, self.plain = rng, plain
        sides = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 12]
        self.extents = {index: rng.choice(sides) for index in "ijk"}
        self.extents |= {index: rng.choice([1, 2, 3, 3, 4]) for index in "pq"}
        if rng.random() < 0.3:
            self.extents[rng.choice("ijk")] = rng.choice([17, 33, 70, 130, 250])
        self.dtypes = [
            rng.choice(COMMON if plain or rng.random() < 0.4 else DTYPES) for _ in range(2)
        ]
        self.operands, self.stored, self.lines, self.used = {}, {}, [], set()
        self.subscripts, self.again = [], 0.2  # those drawn so far, and how often one is reused

    def grid(self, index):
        self.used.add(index)
        return np.arange(self.extents[index]).reshape([-1 if i == index else 1 for i in INDICES])

    def subscript(self, scope):
        """Its text, its values, its indices, and a length for the dimension."""
        rng, index = self.rng, self.rng.choice(scope)
        taps = [tap for tap in scope if tap in "pq" and tap != index]
        if taps and rng.random() < 0.25:  # an ordinary window
            tap, shift = rng.choice(taps), rng.choice([0, 0, -1])
            values = self.grid(index) + self.grid(tap) + shift
            length = max(self.extents[index] + self.extents[tap] - 1 + 2 * shift, 0)
            return f"{index} + {tap} + {shift}", values, {index, tap}, length
        if self.plain or rng.random() < 0.75:
            return index, self.grid(index), {index}, self.extents[index]
        terms = {
            i: rng.choice([1, 1, 1, 2, 3, -1, -2])
            for i in rng.sample(scope, rng.randint(0, min(len(scope), 2)))
        }
        shift = rng.randint(-2, 2) + sum(
            -c * (self.extents[i] - 1) for i, c in terms.items() if c < 0
        )
        values = sum(
            (c * self.grid(i) for i, c in terms.items()), np.full([1] * len(INDICES), shift)
        )
        length = min(max(int(values.max(initial=0)) + rng.randint(-1, 3), 0), self.longest_side)
        return (
            " + ".join([*(f"{c}*{i}" for i, c in terms.items()), str(shift)]),
            values,
            set(terms),
            length,
        )

    def access(self, scope):
        rng = self.rng
        parts = [self.subscript(scope) for _ in range(rng.choice([1, 1, 2, 2, 2, 2, 3, 3, 4]))]
        if rng.random() < 0.85:  # a repeated index is legal, but should not be the usual case
            parts = list({part[0]: part for part in parts}.values())
        usable = [
            earlier for earlier in self.subscripts if all(p[2] <= set(scope) for p in earlier)
        ]
        if usable and rng.random() < self.again:  # operands that meet point by point
            parts = rng.choice(usable)
        return self.read(parts)

    def read(self, parts):
        rng = self.rng
        self.subscripts.append(parts)
        texts, values, indices, shape = zip(*parts, strict=True)
        if np.prod(np.maximum(shape, 1)) > self.largest_operand:
            raise Unsuitable
        alike = [name for name, (dense, _, _) in self.stored.items() if dense.shape == shape]
        if alike and rng.random() < 0.4:
            name = rng.choice(alike)
            if isinstance(self.operands[name], rf.Tensor) and rng.random() < 0.5:
                dtype = rng.choice(self.dtypes)
                twin = draw_twin(rng, self.operands[name], dtype, self.plain, self.large)
                name = f"T{len(self.operands)}"
                self.operands[name], *self.stored[name] = twin
        else:
            name = f"T{len(self.operands)}"
            dtype = self.dtypes[rng.random() < 0.25]
            drawn = draw_operand(rng, shape, dtype, self.plain, self.large, self.gaps)
            self.operands[name], *self.stored[name] = drawn
        dense, fill, stored = self.stored[name]
        at = tuple(np.where((v >= 0) & (v < n), v, n) for v, n in zip(values, shape, strict=True))
        padded, marks = (
            np.full(np.add(shape, 1), fill, dense.dtype),
            np.zeros(np.add(shape, 1), bool),
        )
        padded[tuple(map(slice, shape))], marks[tuple(map(slice, shape))] = dense, stored
        return Term(
            f"{name}[{', '.join(texts)}]",
            padded[at],
            frozenset().union(*indices),
            pattern=marks[at],
        )

    def scalar(self):
        number = self.rng.choice([0, 1, 2, 2, 3, -1, 0.5, 2.0])
        if self.rng.random() < 0.5:
            return Term(f"({number})", number)
        if self.rng.random() < 0.3:
            number = draw_values(self.rng, (), self.dtypes[0], False)[()]
        self.operands[name := f"s{len(self.operands)}"] = number
        return Term(name, number)

    def term(self, scope, depth):
        rng, draw = self.rng, self.rng.random()
        if not scope:
            return self.reduction(scope, depth + 1)
        if depth <= 0 or draw < 0.1:
            leaf, draw = self.access(scope), rng.random()
            if draw < 0.06:
                return Term(f"stored({leaf.text})", leaf.pattern, leaf.free)
            index = rng.choice(scope)
            if 0.1 <= draw < 0.13:
                other, shift = rng.choice(scope), rng.randint(-1, 1)
                diagonal = self.grid(index) == self.grid(other) + shift
                return Term(f"({index} == {other} + {shift})", diagonal, frozenset(index + other))
            return Term(index, self.grid(index), frozenset(index)) if draw < 0.1 else leaf
        if draw < 0.3 and len(scope) < len(INDICES):
            return self.reduction(scope, depth)
        first = self.term(scope, depth - 1)

        def other():
            return self.scalar() if rng.random() < 0.25 else self.term(scope, depth - 1)

        if draw < 0.65:
            symbol = rng.choice(
                ["+", "-", "*", "*", "*", *(SYMBOLS if rng.random() < 0.4 else "+*/")]
            )
            return self.binary(symbol, *rng.sample([first, other()], 2))
        if draw < 0.75:
            args = [first, other(), other()]
            return self.call("where", _where, args, sharp=args[:1])
        if draw < 0.8:
            dtype = np.dtype(rng.choice(DTYPES))
            cast = self.call(
                dtype.name,
                lambda v: (np.real(v) if dtype.kind not in "cb" else v).astype(dtype),
                [first],
                [first],
            )
            if dtype.kind in "iu" and rounding(first.value):
                cast.doubt = cast.doubt | ~(
                    (np.real(first.value) >= 0) & (np.real(first.value) < 120)
                )
            return cast
        if draw < 0.85 and first.free:
            return self.named(first)
        name = rng.choice(rng.choice([SMOOTH, STEADY, STEADY, SHARP]))
        function = getattr(np, name)
        args = [first, *(other() for _ in range(getattr(function, "nin", 1) - 1))]
        touchy = name in SHARP or name in ("sqrt", "log", "log1p", "cbrt", "sin", "cos")
        result = self.call(name, function, args, args if touchy else [])
        complex_ = np.iscomplexobj(first.value)
        if name in SMOOTH or (complex_ and name in ("abs", "sign")):
            result.error += rounding(result.value)
        if complex_ and name in SMOOTH:  # branch cuts follow the sign of a zero
            result.doubt = result.doubt | (first.value.real == 0) | (first.value.imag == 0)
        return result

    def call(self, name, function, args, sharp=()):
        if any(arg.error for arg in sharp):
            raise Unsuitable
        try:
            value = np.asarray(function(*(arg.value for arg in args)))
        except (TypeError, ValueError, OverflowError):
            raise Unsuitable from None
        doubt = reduce(operator.or_, (arg.doubt for arg in args))
        if any(np.iscomplexobj(arg.value) for arg in args):
            doubt = reduce(operator.or_, (odd(arg.value) for arg in args), doubt | odd(value))
        error = sum(arg.error for arg in args)
        if rounding(value) and np.abs(value[~odd(value)]).max(initial=0) > (
            30 if value.itemsize == 2 else 1e4
        ):
            error += rounding(value)
        text = f"{name}({', '.join(arg.text for arg in args)})"
        return Term(text, value, frozenset().union(*(arg.free for arg in args)), doubt, error)

    def binary(self, symbol, a, b):
        if symbol == "**" and np.asarray(a.value).dtype == bool and type(b.value) is int:
            raise Unsuitable  # NumPy's `** 2` makes int8 of bools, but its `power` makes int64
        result = self.call(
            "", SYMBOLS[symbol], [a, b], {"+": [], "-": [], "*": [], "/": [b]}.get(symbol, [a, b])
        )
        result.text = f"({a.text} {symbol} {b.text})"
        x, y = (
            np.asarray(v).astype(result.value.dtype) if symbol in "*//" else v
            for v in (a.value, b.value)
        )
        if symbol in ("+", "-") and result.error:  # large terms that were rounded may cancel
            size = np.abs(np.asarray(x, complex))
            result.doubt = result.doubt | (size > 1e6 * (1 + np.abs(result.value.astype(complex))))
        if symbol == "*":
            result.doubt = result.doubt | (x == 0) & odd(y) | (y == 0) & odd(x)
        if symbol in ("/", "//", "**") and rounding(result.value):
            signed = bool(re.search("[(Z]", (a if symbol == "**" else b).text))  # a computed zero
            result.doubt = (
                result.doubt
                | ((x == 0) & (odd(y) | (y == 0)))
                | ((x if symbol == "**" else y) == 0) & signed
            )
            result.doubt = result.doubt | (odd(x) | np.iscomplexobj(result.value)) & (
                symbol == "**"
            )
            result.error += rounding(result.value)
        result.pattern = (np.logical_and if symbol == "*" else np.logical_or)(a.pattern, b.pattern)
        return result

    def reduction(self, scope, depth):
        rest = [index for index in INDICES if index not in scope]
        indices = self.rng.sample(rest, self.rng.randint(1, min(len(rest), 2)))
        return self.reduced(
            self.rng.choice(REDUCTIONS), self.term([*scope, *indices], depth - 1), indices
        )

    def reduced(self, name, body, indices, **how):
        full = np.broadcast_shapes(
            np.shape(body.value), *(self.grid(index).shape for index in indices)
        )
        axes = tuple(map(INDICES.index, indices))
        values = np.broadcast_to(body.value, full)
        half = rounding(values) > 1e-3 and name in ("sum", "prod")

        def function(_):
            total = getattr(np, name)(
                values.astype("f4") if half else values, axes, keepdims=True, **how
            )
            return total.astype(values.dtype) if half else total

        result = self.call(name, function, [body], [body] if name in ("any", "all", "prod") else [])

        def anywhere(mask):
            return np.broadcast_to(mask, np.broadcast_shapes(full, np.shape(mask))).any(
                axes, keepdims=True
            )

        result.doubt = anywhere(body.doubt | odd(values) & np.iscomplexobj(values))
        if name == "prod" and rounding(values):
            size = np.abs(values.astype(complex))
            extreme = np.abs(np.log2(np.where(size > 0, size, 1))).sum(axes, keepdims=True) > 100
            result.doubt = result.doubt | extreme | anywhere(values == 0) & anywhere(odd(values))
            result.error += rounding(values) * 10
        if name == "sum" and "*" in body.text:  # a factor may be taken out of the sum
            result.doubt = result.doubt | anywhere(odd(values))
        if name == "sum" and result.error:  # terms may cancel
            result.doubt = result.doubt | (
                np.abs(values.astype(complex)).sum(axes, keepdims=True)
                > 20 * (1 + np.abs(result.value))
            )
        result.text, result.free = (
            f"{name}({', '.join([body.text, *indices])})",
            body.free - set(indices),
        )
        result.pattern = anywhere(body.pattern) & bool(result.free)  # a scalar has no entries
        return result

    def named(self, term):
        reference = f"Z{len(self.lines)}[{', '.join(sorted(term.free))}]"
        self.lines.append(f"{reference} = {term.text}")
        named = Term(reference, term.value, term.free, term.doubt, term.error)
        return self.binary("+", named, named) if self.rng.random() < 0.4 else named

    def around_a_matrix(self, left):
        """A reduction of matrices that meet vectors along their rows and their columns."""
        i, j = ((index, self.grid(index), {index}, self.extents[index]) for index in "ij")
        self.subscripts, self.again = [[i, j], [i, j], [i], [j]], 1
        reduced = [index for index in "ij" if index not in left]
        return self.reduced(self.rng.choice(REDUCTIONS), self.term(["i", "j"], 2), reduced)

    def update(self, left, term):
        """The operator, the name of its target, and the right side with the target's new value."""
        symbol = self.rng.choice("++*")
        old = self.read([(i, self.grid(i), {i}, self.extents[i]) for i in left])
        name, new = old.text.partition("[")[0], self.binary(symbol, old, term)
        if new.value.dtype != old.value.dtype:
            kinds = new.value.dtype.kind + old.value.dtype.kind
            if kinds not in ("ff", "cc", "ii") or old.value.itemsize < 4:
                raise Unsuitable
            new = self.call("", lambda value: value.astype(old.value.dtype), [new])
        new.text = term.text
        return f"{symbol}=", name, new

    def sum_of_products(self, left):
        """With implicit sums."""
        terms = []
        for _ in range(self.rng.choice([1, 1, 1, 2, 3])):
            scope = [
                *left,
                *self.rng.sample(
                    [i for i in INDICES if i not in left], self.rng.randint(not left, 2)
                ),
            ]
            factors = [self.access(scope) for _ in range(self.rng.choice([1, 2, 2, 2, 3, 4]))]
            product = reduce(lambda a, b: self.binary("*", a, b), factors)
            if summed := sorted(product.free - set(left)):
                dtype = np.result_type(*(factor.value for factor in factors))
                wide = (
                    Term(f.text, f.value.astype(dtype), f.free, pattern=f.pattern) for f in factors
                )
                product, text = reduce(lambda a, b: self.binary("*", a, b), wide), product.text
                product = self.reduced(
                    "sum", product, summed, **{"dtype": dtype} if dtype.kind in "biu" else {}
                )
                product.text = text
            terms.append(product)
        return reduce(lambda a, b: self.binary(self.rng.choice("+-"), a, b), terms)


class FillsDrawer(Drawer):
    """Floating operands that often meet point by point, and whose gaps are seldom 0."""

    gaps = 0, 1, 2.5, -2.5, np.inf, np.inf, -np.inf, np.nan

    def __init__(self, rng, plain):
        super().__init__(rng, False)
        self.dtypes, self.again = ["float64", rng.choice(["float32", "float64"])], 0.5


def draw_case(seed, kind=Drawer):
    rng = random.Random(seed)
    while True:
        try:
            with np.errstate(all="ignore"):
                return _draw(rng, kind)
        except Unsuitable:
            pass


def _draw(rng, kind):
    products = rng.random() < 0.4
    drawer = kind(rng, plain=products and rng.random() < 0.5)
    left = rng.sample("ijk", rng.choice([0, 1, 1, 2, 2, 2, 2, 3]))
    if products:
        term = drawer.sum_of_products(left)
    elif rng.random() < 0.2:
        term = drawer.around_a_matrix(left := rng.choice([["i"], ["i"], ["j"], []]))
    else:
        term = drawer.term(left, rng.choice([1, 2, 2, 3]))
    assign, updated = "=", None
    if left and rng.random() < 0.15:
        assign, updated, term = drawer.update(left, term)
    shape = np.broadcast_shapes((1,) * len(INDICES), *(drawer.grid(index).shape for index in left))
    axes = [*map(INDICES.index, left), *(n for n, index in enumerate(INDICES) if index not in left)]

    def arranged(array):
        return (
            np.broadcast_to(array, shape).transpose(axes).reshape([drawer.extents[i] for i in left])
        )

    answer = Term("", arranged(term.value), doubt=arranged(term.doubt), error=term.error)
    answer.pattern = arranged(term.pattern) if drawer.plain else True
    options = {"threads": rng.choice([1, 2, 3])}
    if left and not updated and rng.random() < 0.7:
        options["format"] = draw_format(rng, len(left), not drawer.plain, drawer.large)
    source = "\n".join(
        [
            *drawer.lines,
            f"{updated or 'R'}[{', '.join(left)}] {assign} {term.text}"
            if left
            else f"R = {term.text}",
        ]
    )
    words = set(re.findall(r"\w+", source))
    used = sorted(words & set(INDICES))
    operands = {name: operand for name, operand in drawer.operands.items() if name in words}
    for name, value in (
        ("order", rng.sample(used, len(used))),
        ("vector_width", rng.choice([1, 2, 4, 16])),
        ("reassociate", False),
        ("prune", True),
    ):
        if rng.random() < 0.08:
            options[name] = value
    sizes = {index: drawer.extents[index] for index in used}
    target, forced = draw_target(rng, options["threads"]), draw_rules(rng)
    exact = drawer.plain and "prune" not in options and all(drawer.extents.values())
    return Case(
        source, operands, sizes, options, answer, exact and not updated, target, forced, updated
    )
