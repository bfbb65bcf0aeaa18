"""What the planner chooses, as `explain` and `emit` show it."""

import re

import numpy as np
import pytest

import rarefy as rf
from core.support import close, same, sample, tensor
from rarefy.runtime import host, spares

a, b = sample((300, 300), 0, 0.03), sample((300, 300), 1, 0.03)
x, U = sample(300, 2, 1), sample((300, 64), 3, 1)
SPMM, SDDMM = "C[i,k] = A[i,j] * U[j,k]", "C[i,j] = A[i,j] * U[i,k] * U[j,k]"


def loop_orders(text):
    """The indices of each step's loops, from the outermost."""
    return [order.split(", ") for order in re.findall(r"loop order: ([^;\n]*)", text)]


@pytest.mark.parametrize(
    ("source", "others", "wanted"),
    [
        ("A[i,j] *= 2", {}, 2 * a),
        ("y[i] = A[i,j] * x[j]", {"x": x}, a @ x),
        ("C[i,j] = A[i,j] * B[i,j]", {"B": b}, a * b),
        ("C[i,j] = A[i,k] * B[k,j]", {"B": b}, a @ b),
    ],
)
def test_coo_is_iterated_with_no_conversion(source, others, wanted):
    operands = {name: tensor(v, "coo") if v.ndim == 2 else v for name, v in others.items()}
    operands["A"] = tensor(a, "coo")
    text = rf.kernel(source).explain(**operands)
    assert len(loop_orders(text)) == 1
    assert "singleton" in text
    same(rf.compute(source, **operands), wanted)


def test_a_sampled_product_is_one_nest_that_shares_the_pattern():
    A, sampled = tensor(a), rf.kernel(SDDMM)
    assert loop_orders(sampled.explain(A=A, U=U)) == [["i", "j", "k"]]
    C = sampled(A=A, U=U)
    assert np.shares_memory(C.coordinates(1), A.coordinates(1))
    assert not np.shares_memory(C.values, A.values)
    same(C, a * (U @ U.T))


def test_opposed_orders_get_a_transposed_copy_and_a_reason():
    text = rf.kernel("C[i,j] = A[i,j] + B[i,j]").explain(A=tensor(a), B=tensor(b, "csc"))
    assert len(loop_orders(text)) == 2
    assert re.search(r"why: .*transposed", text)


def test_a_chain_becomes_matrix_vector_products():
    chain, A = rf.kernel("y[i] = A[i,j] * A[j,k] * x[k]"), tensor(a)
    assert max(map(len, loop_orders(chain.explain(A=A, x=x)))) == 2
    same(chain(A=A, x=x), a @ a @ x)


def test_mttkrp_hoists_a_factor():
    t, B = sample((20, 20, 200), density=0.2), U[:20]
    operands = {"T": tensor(t, "csf"), "B": B, "C": U[:200]}
    mttkrp = rf.kernel("M[i,r] = T[i,j,k] * B[j,r] * C[k,r]")
    assert "sum(T[i,j,k] * C[k,r], k)" in mttkrp.explain(**operands)
    same(mttkrp(**operands), np.einsum("ijk,jr,kr->ir", t, B, U[:200]))


def test_a_mask_moves_inside_a_reduction():
    masked = rf.kernel("C[i,j] = A[i,j] * exp(sum(U[i,k] * U[j,k], k) / 64)")
    assert loop_orders(masked.explain(A=tensor(a), U=U)) == [["i", "j", "k"]]
    close(masked(A=tensor(a), U=U), a * np.exp(U @ U.T / 64))


@pytest.mark.parametrize("order", [("i", "k", "j"), ("k", "i", "j"), ("i", "j", "k")])
def test_order_overrides_the_planner(order):
    product = rf.kernel("C[i,j] = A[i,k] * B[k,j]", order=order)
    assert loop_orders(product.explain(A=tensor(a), B=tensor(b)))[-1] == list(order)
    same(product(A=tensor(a), B=tensor(b)), a @ b)


@pytest.mark.parametrize("source", [SPMM, SDDMM])
@pytest.mark.parametrize(("dtype", "suffix"), [("float32", "ps"), ("float64", "pd")])
def test_inner_loops_use_full_width_fmas(source, dtype, suffix):
    register = {32: "ymm", 64: "zmm"}.get(host.cpu().vector_bytes)
    if register is None:
        pytest.skip("needs AVX2 or AVX-512")
    assembly = rf.kernel(source).emit("asm", A=tensor(a, dtype=dtype), U=U.astype(dtype))
    assert re.search(rf"vfmadd\d+{suffix}\s.*{register}", assembly)


def test_code_size_is_linear_in_the_operands_of_a_sum():
    def lines(count):
        operands = {f"A{n}": tensor(np.roll(a, n), "dcsr") for n in range(count)}
        total = rf.kernel("C[i,j] = " + " + ".join(f"{name}[i,j]" for name in operands))
        return len(total.emit("c", **operands).splitlines())

    # Short sums are merged another way, so the lengths start above those.
    twelve, fifteen, eighteen = map(lines, (12, 15, 18))
    assert eighteen - fifteen <= 1.05 * (fifteen - twelve)


def test_a_sum_of_twelve():
    arrays = {f"A{n}": np.roll(a, n) for n in range(12)}
    source = "C[i,j] = " + " + ".join(f"{name}[i,j]" for name in arrays)
    same(rf.compute(source, **{k: tensor(v) for k, v in arrays.items()}), sum(arrays.values()))


@pytest.mark.parametrize("source", ["C[i,j] = A[i,k] * A[k,j]", "y[j] = A[i,j]", "s = A[i,j]"])
def test_threads_give_the_same_bits_on_every_run(source):
    A = rf.random((30_000, 30_000), 3e-4, "csr", rng=0)
    first, *others = (rf.asarray(rf.compute(source, A=A, threads=3)).values for _ in range(3))
    assert all(other.tobytes() == first.tobytes() for other in others)
    close(first, rf.asarray(rf.compute(source, A=A, threads=1)).values, 1e-10)


def test_a_tile_of_bools_is_reduced_over_a_dense_run():
    D = np.zeros((5, 9, 8), bool)
    D[1, 8, 2] = True
    np.testing.assert_array_equal(
        rf.compute(
            "y[i,k] = any(D[i,p,k] & w[p,q], p, q)",
            D=D,
            w=np.ones((9, 8), bool),
            order=("i", "k", "p", "q"),
        ),
        D.any(1),
    )


def test_a_temporary_keeps_the_gaps_of_a_padded_dense_level():
    T = rf.asarray(np.ones((200, 50, 3)), ("compressed", "compressed", "dense"))
    source = "R[j,k] = T[i,k,j-1] * x[i] + B[j,k]"
    B = rf.from_coords([[0], [7]], [2.0], (4, 50), "csr")
    R = rf.compute(source, sizes={"j": 4}, T=T, x=np.ones(200), B=B, format="csr")
    assert R.positions(1).tolist() == [0, 1, 51, 101, 151]


def test_edge_weights_are_summed_once_and_only_on_the_mask():
    attend = rf.kernel("Y[i,k] = A[i,j] * U[i,l] * U[j,l] * U[j,k]")
    assert loop_orders(attend.explain(A=tensor(a), U=U))[0] == ["i", "j", "l"]
    same(attend(A=tensor(a), U=U), a * (U @ U.T) @ U)


@pytest.mark.parametrize("format", ["csr", "dcsr", "coo"])
@pytest.mark.parametrize("threads", [1, 3])
def test_vectors_that_run_past_a_row_leave_every_value_right(format, threads):
    A = rf.random((40_000, 50_000), 6e-5, format, rng=0)
    (rows, columns), values = A.to_coords()
    r, c = sample(40_000, 1, 1), sample(50_000, 2, 1)
    scaled = rf.compute("B[i,j] = A[i,j] * r[i] * c[j]", A=A, r=r, c=c, threads=threads)
    same(scaled.values, values * r[rows] * c[columns])
    wanted = values * r[rows]
    same(rf.compute("A[i,j] *= r[i]", A=A, r=r, threads=threads).values, wanted)


def test_a_large_dense_operand_is_transposed_in_strips():
    D = sample((203, 130), density=1)
    flip = rf.kernel("T[j,i] = 2 * D[i,j]")
    assert loop_orders(flip.explain(D=D)) == [["i", "j"]]
    same(flip(D=D), 2 * D.T)


def test_complex_products_use_vectors():
    A, Z = tensor(a * (1 + 2j), dtype=complex), U[:, :37] + 1j * U[:, 27:]
    assert "lanes over k" in rf.kernel(SPMM).explain(A=A, U=Z)
    same(rf.compute(SPMM, A=A, U=Z), a * (1 + 2j) @ Z)


def test_short_regular_rows_are_unrolled_and_others_still_count():
    side = 1_500_000  # as only a large operand is sampled
    rows = np.concatenate([np.repeat(np.arange(1, side), 3), np.full(40, 7)])
    columns = np.random.default_rng(0).integers(side, size=len(rows))
    A, v = rf.from_coords([rows, columns], np.ones(len(rows)), (side, side), "csr"), sample(side)
    product = rf.kernel("y[i] = A[i,j] * v[j]")
    assert "unrolled" in product.explain(A=A, v=v)
    same(product(A=A, v=v), np.bincount(rows, v[columns]))


def test_a_loop_reuses_the_buffer_of_its_freed_result():
    spares.release()
    T = rf.random((3000, 100, 10), 0.01, "csf", rng=0)
    for _ in range(8):
        rf.compute("Y[i,j,r] = T[i,j,k] * U[k,r]", T=T, U=U[:10], threads=1)
    assert sum(block.capacity > 4 << 20 for block in spares._spares) == 1


def test_a_masked_product_is_not_formed_through_a_dense_column():
    side, rng = 30_000, np.random.default_rng(0)
    columns = np.c_[np.zeros(side, int), rng.integers(1, side, (side, 3))].ravel()
    X = rf.from_coords([np.arange(4 * side) // 4, columns], np.ones(4 * side), (side, side), "csr")
    M, masked = rf.random(X.shape, 1e-4, "csr", rng=0), rf.kernel("C[i,j] = M[i,j]*X[i,k]*X[j,k]")
    assert loop_orders(masked.explain(M=M, X=X)) == [["i", "j", "k"]]
    (rows, others), weights = M.to_coords()
    S = X.to_scipy()
    close(masked(M=M, X=X).values, weights * (S[rows] * S[others]).sum(1))
