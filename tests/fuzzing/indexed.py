"""Draws programs with index arrays, `//` and `%`, scatters, `argmax`, `mean` and `topk`."""

import random

import numpy as np

from fuzzing.programs import INDICES, Drawer, Term, Unsuitable, draw_case, odd, rounding
from fuzzing.tensors import draw_format
from rarefy.base.dtypes import highest, lowest

INTEGERS = ["int64", "int64", "int32", "int32", "int16", "uint8", "uint64"]


def index_array(rng, shape, length):
    values = np.random.default_rng(rng.getrandbits(32)).integers(0, length, shape)
    return values.astype(rng.choice(INTEGERS), rng.choice("CCF"))


class IndexingDrawer(Drawer):
    def __init__(self, rng, plain):
        super().__init__(rng, False)

    def subscript(self, scope, depth=0):
        rng, draw = self.rng, self.rng.random()
        if draw < 0.55 + 0.3 * depth:
            return super().subscript(scope)
        if draw < 0.7:
            text, values, indices, _ = super().subscript(scope)
            symbol, divisor = rng.choice(["//", "%"]), rng.choice([1, 2, 2, 3, 5])
            values = values // divisor if symbol == "//" else values % divisor
            length = max(int(values.max(initial=0)) + rng.choice([0, 1, 1, 1, 2]), 0)
            return f"({text}) {symbol} {divisor}", values, indices, length
        texts, values, indices, shape = zip(
            *(self.subscript(scope, depth + 1) for _ in range(rng.choice([1, 1, 1, 2]))),
            strict=True,
        )
        if np.prod(np.maximum(shape, 1)) > 5_000_000:
            raise Unsuitable
        array = index_array(rng, shape, length := rng.choice([1, 2, 5, 9, 40]))
        self.operands[name := f"P{len(self.operands)}"] = array
        at = (np.where((v >= 0) & (v < n), v, n) for v, n in zip(values, shape, strict=True))
        picked = np.pad(array, (0, 1))[tuple(at)].astype(int)
        text, indices = f"{name}[{', '.join(texts)}]", set().union(*indices)
        if rng.random() < 0.8:
            return text, picked, indices, length
        index = rng.choice(scope)
        length = 2 * length + self.extents[index]
        return f"2 * {text} + {index}", 2 * picked + self.grid(index), indices | {index}, length

    def reduction(self, scope, depth):
        rng = self.rng
        if rng.random() < 0.5:
            return super().reduction(scope, depth)
        index = rng.choice([index for index in INDICES if index not in scope])
        name, body = rng.choice(["argmax", "argmin", "mean"]), self.term([*scope, index], depth - 1)
        if not self.extents[index] or body.error or rounding(body.value) > 1e-3:
            raise Unsuitable
        result = self.reduced("sum" if name == "mean" else "max", body, [index])
        full = np.broadcast_shapes(np.shape(body.value), self.grid(index).shape)
        values = np.broadcast_to(body.value, full)
        result.value = getattr(np, name)(values, INDICES.index(index), keepdims=True)
        result.text, result.error = f"{name}({body.text}, {index})", rounding(result.value)
        if name == "mean" and np.abs(values[~odd(values)].astype(complex)).max(initial=0) > 1e4:
            raise Unsuitable
        return result

    def term(self, scope, depth):
        if not scope or self.rng.random() < 0.9:
            return super().term(scope, depth)
        term = self.access(scope)
        if not term.free or np.iscomplexobj(term.value) or term.value.size > 200_000:
            return term
        index, count = self.rng.choice(sorted(term.free)), self.rng.choice([0, 1, 2, 5])
        axis, (_, fill, _) = INDICES.index(index), self.stored[term.text.partition("[")[0]]
        values, stored = np.broadcast_arrays(term.value, term.pattern, self.grid(index))[:2]
        kept = np.zeros(values.shape, bool)
        for row, there, out in zip(*(_rows(a, axis) for a in (values, stored, kept)), strict=True):
            ranks = {
                j: (row[j] != row[j], row[j] == row[j] and row[j].item())
                for j in np.flatnonzero(there)
            }
            out[sorted(ranks, key=ranks.get, reverse=True)[:count]] = True
        # What has no gaps has no fill value either, and takes 0.
        doubt = ~kept & (fill != 0)
        value = np.where(kept, values, fill).astype(values.dtype)
        return Term(f"topk({term.text}, {index}, {count})", value, term.free, doubt, pattern=kept)


def _rows(array, axis):
    moved = np.moveaxis(array, axis, -1)
    return (moved[at] for at in np.ndindex(moved.shape[:-1]))


def draw_indexed(seed, indexing=IndexingDrawer, other=Drawer):
    rng = random.Random(seed)
    case = draw_case(seed, indexing if rng.random() < 0.7 else other)
    value = case.answer.value
    if value.ndim and not case.updated and not case.answer.error and rng.random() < 0.5:
        with np.errstate(all="ignore"):
            _scatter(rng, case)
    return case


def _scatter(rng, case):
    """Add a statement that scatters the case's result."""
    terms, doubt = case.answer.value, case.answer.doubt | odd(case.answer.value)
    if rounding(terms) and np.abs(terms[~doubt].astype(complex)).max(initial=0) > 30:
        return
    own, grids = "abc"[: terms.ndim], np.indices(terms.shape, sparse=True)
    places, plain = [], []
    for dim in range(rng.choice([terms.ndim, terms.ndim, 1, 2])):
        first, second = dim % terms.ndim, rng.randrange(terms.ndim)
        if (draw := rng.random()) < 0.3 and own[first] not in plain and dim:
            plain.append(own[first])
            places.append((own[first], grids[first], terms.shape[first]))
        elif draw < 0.5:
            text = f"2*{own[first]} + {own[second]} - 1"
            places.append((text, 2 * grids[first] + grids[second] - 1, rng.choice([1, 4, 30])))
        else:
            dims = list(dict.fromkeys([first, second][: rng.choice([1, 1, 2])]))
            array = index_array(rng, [terms.shape[d] for d in dims], side := rng.choice([1, 3, 20]))
            case.operands[name := f"Q{dim}"] = array
            text = f"{name}[{', '.join(own[d] for d in dims)}]"
            places.append((text, array[tuple(grids[d] for d in dims)].astype(int), side))
    texts, values, shape = zip(*places, strict=True)
    name = rng.choice(["", "", "+=", "max", "min"])
    name = "" if name in ("max", "min") and len(plain) == len(own) else name  # nothing to reduce
    ufunc, start = np.add, np.zeros(shape, terms.dtype)
    if name in ("max", "min"):
        ufunc = getattr(np, f"{name}imum")
        start[...] = (lowest if name == "max" else highest)(terms.dtype)
    right, at = f"R[{', '.join(own)}]", [np.broadcast_to(v, terms.shape) for v in values]
    if terms.dtype.char in "efdlq" and random.Random(case.source).random() < 0.6:
        # Gaps that count, and that a cast to an integer would lose.
        shift = 0.5 if terms.dtype.kind == "f" else 3
        right, terms = f"{right} + {shift}", terms + shift
        summed = [index for index in own if index not in "".join(texts)]
        if summed and ufunc is np.add:
            right = f"sum({right}, {', '.join(summed)})"
    if name == "+=":
        start[...] = 1
        case.operands["S"], case.updated = start.copy(), "S"
        case.options.pop("format", None), case.options.pop("prune", None)
    elif name:
        right = f"{name}({', '.join([right, *(i for i in own if i not in plain)])})"
    if name != "+=":
        case.sizes["S"], case.options["format"] = shape, draw_format(rng, len(shape))
    inside = np.all([(v >= 0) & (v < n) for v, n in zip(at, shape, strict=True)], axis=0)
    at, unsure = tuple(v[inside] for v in at), np.zeros(shape, bool)
    total = start.astype("f4") if rounding(terms) > 1e-3 else start
    ufunc.at(total, at, terms[inside].astype(total.dtype))
    np.logical_or.at(unsure, at, doubt[inside])
    case.source += f"\nS[{', '.join(texts)}] {'+=' if name == '+=' else '='} {right}"
    case.answer = Term("", total.astype(terms.dtype), doubt=unsure, error=rounding(terms))
    case.exact_pattern = False
