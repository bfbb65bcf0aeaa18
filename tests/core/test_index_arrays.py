"""Gathers, scatters, affine left sides, and `//` and `%`, against plain loops over dense arrays."""

import itertools

import numpy as np
import pytest

import rarefy as rf
from core.support import close, entries, refused, same, sample

MATRICES = ["dense", "csr", "csc", "coo", "dcsr", rf.bsr(2, 2)]
rng = np.random.default_rng(0)
p, q = rng.integers(0, 6, 9), rng.integers(0, 8, 11).astype(np.uint8)
A = sample((6, 8), density=0.4)


@pytest.mark.parametrize("format", MATRICES, ids=str)
def test_gathers_in_every_format(format):
    stored, x = rf.asarray(A, format), sample(11, density=1)
    same(rf.compute("B[i,j] = A[p[i], q[j]]", A=stored, p=p, q=q), A[np.ix_(p, q)])
    same(rf.compute("y[i] = A[p[i], q[j]] * x[j]", A=stored, p=p, q=q, x=x), A[np.ix_(p, q)] @ x)
    same(rf.compute("y[i] = A[p[i], q[i+2]]", A=stored, p=p, q=q), A[p, q[2:]])


def test_a_gather_keeps_the_pattern_and_the_fill_value():
    stored = rf.asarray([[7.0, 1, 7], [2, 7, 0]], "csr", fill_value=7)
    picked = rf.compute("B[i,j] = A[p[i], q[j]]", A=stored, p=[1, 1, 0], q=[2, 1])
    assert picked.fill_value == 7 and picked.format == rf.Format("csr")
    assert entries(picked) == [((0, 0), 0), ((1, 0), 0), ((2, 1), 1)]


@pytest.mark.parametrize("dtype", ["float32", "complex128", "bool", "int8", "float16"])
def test_bags_are_pooled_and_updated(dtype):
    table, ids = sample((7, 5), density=1).astype(dtype), rng.integers(0, 7, (4, 3), np.int32)
    pooled = rf.compute("Y[b,k] = E[ids[b,l], k]", E=table, ids=ids)
    assert pooled.dtype == dtype
    same(pooled, table[ids].sum(1, dtype))
    wanted = table.copy()
    np.add.at(wanted, ids, pooled[:, None])
    assert rf.compute("E[ids[b,l], k] += Y[b,k]", E=table, ids=ids, Y=pooled) is table
    same(table, wanted)


def test_subscripts_nest_and_are_part_of_affine_ones():
    x, near = sample(14, density=0.6), np.array([-1, 5, 0, 2, 2, 3, 1, 4])
    for stored in (x, rf.asarray(x, "coo")):
        same(rf.compute("y[i] = x[p[q[i]] + 1]", x=stored, p=near, q=q), x[near[q] + 1])
        windows = rf.compute("Y[i,k] = x[2*p[i] + k]", x=stored, p=p, sizes={"k": 3})
        same(windows, x[2 * p[:, None] + np.arange(3)])
    same(rf.compute("t[i] = 2 * p[i]; y[i] = exp(0) * x[t[i] // 3]", x=x, p=p), x[2 * p // 3])


@pytest.mark.parametrize("format", [None, "dense", "csr", "csc", "coo"])
def test_terms_that_land_together_add_up(format):
    E, Ke, c = rng.integers(0, 12, (9, 3)), sample((9, 3, 3)), sample(9, density=1)
    source = "K[E[e,a], E[e,b]] = c[e] * Ke[e,a,b]"
    K = rf.compute(source, E=E, Ke=Ke, c=c, sizes={"K": (13, 12)}, format=format)
    wanted, touched = np.zeros((13, 12)), set()
    for e, a, b in np.ndindex(Ke.shape):
        wanted[E[e, a], E[e, b]] += c[e] * Ke[e, a, b]
        touched.add((E[e, a], E[e, b]))
    same(K, wanted)
    if format != "dense":
        assert {at for at, _ in entries(K)} == touched


@pytest.mark.parametrize("format", ["dense", "csr", "csc"])
@pytest.mark.parametrize(("name", "none"), [("max", -np.inf), ("prod", 1), ("mean", np.nan)])
def test_the_reduction_at_the_top_combines_them_and_gaps_count(name, none, format):
    label = np.array([3, 0, 3, 1, 3, 0])
    source = f"m[label[i], j] = {name}(X[i,j], i)"
    result = rf.compute(source, X=rf.asarray(A, format), label=label, sizes={"m": (5, 8)})
    groups = [A[label == group] for group in range(5)]
    close(result, [getattr(np, name)(g, 0) if len(g) else np.full(8, none) for g in groups])


def test_other_scatters():
    same(rf.compute("n[p[i]] = 1", p=p, sizes={"n": 7}), np.bincount(p, minlength=7))
    same(rf.compute("Y[i, p[i]] = i", p=p, sizes={"Y": (9, 6)}), np.eye(6)[p] * np.c_[:9])
    y, wanted = np.ones(6), np.ones(6)
    np.multiply.at(wanted, p, np.arange(9) - 2)
    same(rf.compute("y[p[i]] *= i - 2", y=y, p=p), wanted)
    stored, wanted = rf.asarray(A, "csr"), A.copy()
    np.add.at(wanted, (p, q[:9]), 2.0)
    same(rf.compute("A[p[i], q[i]] += 2", A=stored, p=p, q=q[:9]), wanted)
    same(rf.compute("y[p[i]] = 1.5", p=p[:0], sizes={"y": (2,)}), [0, 0])


@pytest.mark.parametrize("format", ["dense", "csr", "dcsr"])
def test_affine_left_sides_and_quotients(format):
    stored, W = rf.asarray(A, format), sample((3, 8, 2), density=1)
    wanted = np.zeros((13, 2))
    for u, tap in itertools.product(range(6), range(3)):
        wanted[2 * u + tap] += A[u] @ W[tap]
    same(rf.compute("Y[2*u + p, o] = Z[u,c] * W[p,c,o]", Z=stored, W=W), wanted)
    cropped = rf.compute(
        "Y[2*u + p - 1, o] = Z[u,c] * W[p,c,o]", Z=stored, W=W, sizes={"Y": (9, 2)}
    )
    same(cropped, wanted[1:10])
    i = np.arange(18)
    spread = rf.compute("Y[i,o] = Z[i // 3, c] * W[i % 3, c, o]", Z=stored, W=W)
    same(spread, np.einsum("ic,ico->io", A[i // 3], W[i % 3]))
    padded = rf.compute("Y[i,j] = Z[(i - 3) // 2, j % 5]", Z=stored, sizes={"Y": (18, 11)})
    same(padded, np.pad(A, [(2, 2), (0, 0)])[(i - 3) // 2 + 2][:, np.arange(11) % 5])


def test_their_cost_follows_the_entries():
    side = 10**12
    z = rf.from_coords([[5, side - 1]], [1.0, 2.0], (side,), "coo")
    wide = rf.compute("y[2*u + p] = z[u] * w[p]", z=z, w=np.array([1.0, 10]))
    wanted = [((10,), 1), ((11,), 10), ((2 * side - 2,), 2), ((2 * side - 1,), 20)]
    assert wide.shape == (2 * side,) and entries(wide) == wanted
    assert entries(rf.compute("y[i] = z[i // 2] * w[i % 2]", z=z, w=np.array([1.0, 10]))) == wanted
    same(rf.compute("y[i] = z[p[i]]", z=z, p=np.array([side - 1, 4, 5])), [2, 0, 1])


@pytest.mark.parametrize("bad", [-1, 7, 2**40])
def test_an_element_out_of_range_is_named_and_nothing_is_written(bad):
    table, ids = np.ones((7, 2)), np.zeros((40, 3), int)
    ids[31, 2] = bad
    with refused(IndexError, f"ids[31, 2] is {bad}", "dimension 0 of E has length 7"):
        rf.compute("Y[b,k] = E[ids[b,l], k]", E=table, ids=ids)
    with refused(IndexError, f"ids[31, 2] is {bad}"):
        rf.compute("E[ids[b,l], k] += 1", E=table, ids=ids)
    assert (table == 1).all()


def test_other_mistakes():
    with refused(IndexError, "p[1] is 5", "the subscript is 6"):
        rf.compute("y[i] = x[p[i] + 1]", x=np.ones(6), p=[0, 5])
    with refused(IndexError, f"p[0] is {2**64 - 1}"):
        rf.compute("y[i] = x[p[i]]", x=np.ones(6), p=np.array([2**64 - 1], np.uint64))
    with refused(TypeError, "p holds float64"):
        rf.compute("y[i] = x[p[i]]", x=np.ones(6), p=np.ones(2))
    with refused(TypeError, "p is sparse"):
        rf.compute("y[i] = x[p[i]]", x=np.ones(6), p=rf.asarray([0, 1], "coo"))
    with refused(ValueError, 'sizes={"y": (...,)}'):
        rf.compute("y[p[i]] = 1", p=p)
    with refused(ValueError, "(2, 2)", "1 dimensions"):
        rf.compute("y[p[i]] = 1", p=p, sizes={"y": (2, 2)})


@pytest.mark.parametrize("format", ["csr", "coo"])
def test_a_bound_scatter_finds_its_pattern_once(format):
    E, sizes = rng.integers(0, 50, (400, 3)), {"K": (50, 60)}
    for source in ("K[E[e,a], E[e,b]] = G[e,a,d] * G[e,b,d]", "K[E[e,a], d] = max(G[e,a,d], e, a)"):
        free = rf.kernel(source, format=format)
        bound, results = free.bind(E=E, sizes=sizes), []
        for seed in range(2):
            G = sample((400, 3, 60), seed, 0.8)
            results.append(bound(G=G))
            assert entries(results[-1]) == entries(free(E=E, G=G, sizes=sizes))
        assert "where each term lands" in bound.explain(G=G)
        assert (
            results[0]._storage.levels[1].coordinates is results[1]._storage.levels[1].coordinates
        )


def test_a_scatter_of_what_one_constant_element_picks():
    T, P, Q = rf.asarray([5.0, 7.0], "csf"), np.array([0, 1]), np.array([2, 0, 2])
    source = "R[j] = T[P[1]]; S[Q[a]] = R[a]"
    result = rf.compute(source, sizes={"j": 3, "S": (3,)}, T=T, P=P, Q=Q, format="dense")
    np.testing.assert_array_equal(result, [7, 0, 14])


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "complex128"])
@pytest.mark.parametrize("fill", [0.5, -2.5, np.inf, np.nan])
def test_a_scatter_combines_gaps_whose_value_is_no_integer(fill, dtype):
    fill = 1.5j if dtype == "complex128" and not np.isfinite(fill) else fill
    x, groups = np.array([fill, 1, fill, fill, 2, fill], dtype), np.array([0, 0, 1, 1, 1, 3])
    stored = rf.asarray(x, "csf", fill_value=fill)
    for update, combine in (("+=", np.add), ("*=", np.multiply)):
        wanted = np.ones(4, dtype)
        got = rf.compute(f"S[g[i]] {update} x[i]", x=stored, g=groups, S=wanted.copy())
        combine.at(wanted, groups, x)
        np.testing.assert_allclose(got, wanted, 1e-6)
