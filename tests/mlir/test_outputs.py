"""Outputs that several steps reach, against Python loops over dense arrays."""

import itertools
import operator

import numpy as np
import pytest

import rarefy as rf

pytest.importorskip("lark")

CSR = "#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>"
# Each map in Python, and the output's shape for loops of m by n.
PLACES = {
    "i + j, 1": (lambda i, j: (i + j, 1), lambda m, n: (10, 3)),
    "i, i + 2 * j": (lambda i, j: (i, i + 2 * j), lambda m, n: (m, 13)),
    "j, j": (lambda i, j: (j, j), lambda m, n: (n, n)),
    "9 - i, j": (lambda i, j: (9 - i, j), lambda m, n: (10, n)),
    "2, 3": (lambda i, j: (2, 3), lambda m, n: (4, 4)),
}
COMBINERS = {"addi": operator.add, "subi": operator.sub, "maxsi": max, "xori": operator.xor}


def sample(seed, shape):
    rng = np.random.default_rng(seed)
    return rng.integers(-4, 5, shape) * (rng.random(shape) < 0.6)


@pytest.mark.parametrize(
    ("place", "combiner", "encoding"),
    list(zip([*PLACES] * 2, itertools.cycle(COMBINERS), itertools.cycle(["", ", #CSR"]))),
)
def test_output_under_an_affine_map(place, combiner, encoding):
    f = rf.mlir.load(f"""{CSR} !A = tensor<?x?xi64{encoding}> !R = tensor<?x?xi64>
        func.func @f(%a: !A, %out: !R) -> !R {{
          %r = linalg.generic {{
              indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({place})>],
              iterator_types = ["parallel", "parallel"]}} ins(%a : !A) outs(%out : !R) {{
          ^bb0(%x: i64, %old: i64):
            %new = arith.{combiner} %old, %x : i64
            linalg.yield %new : i64
          }} -> !R
          return %r : !R
        }}""").f
    subscripts, sides = PLACES[place]
    for shape in ((4, 5), (0, 5)):
        a, start = sample(1, shape), sample(2, sides(*shape))
        wanted = start.copy()
        for i, j in np.ndindex(shape):
            at = subscripts(i, j)
            wanted[at] = COMBINERS[combiner](wanted[at], a[i, j])
        np.testing.assert_array_equal(f(a, start), wanted)


@pytest.mark.parametrize(
    ("predicate", "wins", "encoding"),
    [
        ("sgt", operator.gt, ""),
        ("slt", operator.lt, ", #CSR"),
        ("sgt", operator.gt, ", #CSR"),
        ("sge", operator.ge, ""),
    ],
)
def test_extreme_with_its_index(predicate, wins, encoding):
    f = rf.mlir.load(f"""{CSR} !A = tensor<?x?xi64{encoding}> !V = tensor<?xi64>
        #row = affine_map<(i, j) -> (i)>
        func.func @f(%a: !A, %start: !V, %none: !V) -> (!V, !V) {{
          %r:2 = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, #row, #row],
              iterator_types = ["parallel", "reduction"]}}
              ins(%a : !A) outs(%start, %none : !V, !V) {{
          ^bb0(%x: i64, %best: i64, %at: i64):
            %j = linalg.index 1 : index
            %here = arith.index_cast %j : index to i64
            %wins = arith.cmpi {predicate}, %x, %best : i64
            %new = arith.select %wins, %x, %best : i64
            %where = arith.select %wins, %here, %at : i64
            linalg.yield %new, %where : i64, i64
          }} -> (!V, !V)
          return %r#0, %r#1 : !V, !V
        }}""").f
    for shape in ((30, 6), (3, 0)):
        a, start, none = sample(3, shape), sample(4, shape[0]), np.full(shape[0], -1)
        best, at = start.copy(), none.copy()
        for i, j in np.ndindex(shape):
            if wins(a[i, j], best[i]):
                best[i], at[i] = a[i, j], j
        np.testing.assert_array_equal(f(a, start, none), (best, at))
