"""Whatever SciPy or PyTorch does in place to an array, only the tensor over it may notice."""

import gc
import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse as sp
from core.support import dense, refused, same, sample

import rarefy as rf

N = 8


def drop_small(S):
    S.data[abs(S.data) < 2] = 0
    S.eliminate_zeros()


def permute_columns(S):
    S.indices[:] = S.indices.max(initial=0) - S.indices
    S.has_sorted_indices = False
    S.sort_indices()


def scribble(*buffers):
    for buffer in buffers:
        buffer[...] = 10**9


SCIPY_EDITS = [
    drop_small,
    permute_columns,
    lambda S: S.data.fill(7),
    lambda S: S.resize(N - 2, N - 2),
    lambda S: S.setdiag(5),
    lambda S: scribble(*S.coords if S.format == "coo" else [S.indices]),
    lambda S: scribble(S.indptr),
]
TORCH_EDITS = [
    lambda T: T.zero_(),
    lambda T: T.mul_(3),
    lambda T: T.add_(T),
    lambda T: T.t_(),
    lambda T: T.copy_(T.to_dense().flip(1).to_sparse(layout=T.layout)),
    lambda T: scribble(T.col_indices()),
    lambda T: scribble(T.ccol_indices()),
    lambda T: scribble(T._indices()),
]
RESULTS = [
    lambda A: rf.compute("B[i,j] = 10 * A[i,j]", A=A),
    lambda A: rf.compute("B[i,j] = A[i,j] + A[j,i]", A=A),
    lambda A: rf.asarray(A) * np.ones(N),
    lambda A: rf.asarray(A, dtype="float32").astype(float),
    lambda A: rf.asarray(A).copy(),
    lambda A: rf.from_buffers(
        "csr", (N, N), [(B := rf.asarray(A, "csr")).positions(1), B.coordinates(1)], B.values + 1
    ),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", ["scipy", "torch"])
def test_in_place_operations_change_no_other_tensor(library):
    torch = pytest.importorskip("torch") if library == "torch" else None
    for seed in range(70):
        rng = random.Random(seed)
        first = rf.asarray(sample((N, N), seed), rng.choice(["csr", "csc", "coo"]))
        # Arrays that share values are one family. Each member is kept with what it should hold.
        members = [(first, 0)]
        for step in range(1, 12):
            member, family = rng.choice(members)
            draw = rng.random()
            if draw < 0.35:
                members.append((rng.choice(RESULTS)(member), step))
            elif isinstance(member, rf.Tensor):
                export = member.to_torch if torch else member.to_scipy
                members.append((member.T if draw < 0.5 else export(), family))
            elif draw < 0.5:
                members.append((rf.asarray(member), family))
            else:
                others = [(m, f) for m, f in members if f != family]
                before = [rf.asarray(m).to_numpy().copy() for m, _ in others]
                with suppress(AttributeError, RuntimeError):  # not for this layout
                    rng.choice(TORCH_EDITS if torch else SCIPY_EDITS)(member)
                for (other, _), wanted in zip(others, before, strict=True):
                    same(rf.asarray(other), wanted)
                for relative in (m for m, f in members if f == family):
                    with suppress(rf.RarefyError):  # but it never reads out of bounds
                        rf.compute("y[i] = A[i,j] * x[j]", A=relative, x=np.ones(N))
                members = others or [(rf.asarray(sample((N, N), step), "csr"), step)]


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("made", ["wrapped", "exported", "assembled"])
def test_a_tensor_and_its_views_follow_the_dropping_of_zeros(made, used):
    a = sample((200, 200))
    A = rf.asarray(S := sp.csr_array(a)) if made == "wrapped" else rf.asarray(a, "csr")
    A = A + rf.asarray(0 * a, "csr") if made == "assembled" else A
    view, doubled = A.T, 2 * A if used else 2 * a
    S = S if made == "wrapped" else A.to_scipy()
    for least in (3, 4):
        S.data[abs(S.data) < least] = 0
        S.eliminate_zeros()
        same(view, np.where(abs(a) < least, 0, a).T)
        assert (A.nnz, A.sum()) == (S.nnz, S.sum())
    same(doubled, 2 * a)


def test_indices_that_are_overwritten_are_never_read():
    a = sample((200, 200))
    S, x = sp.csr_array(a), np.ones(200)
    used, unused = rf.asarray(S), rf.asarray(S)
    same(used @ x, a @ x)
    same(rf.compute("y[i] = S[i,j] * x[j]", S=S, x=x), a @ x)
    S.indices[100] = 10**9
    same(used @ x, a @ x)
    with refused(ValueError, "has since been changed", "out of range"):
        unused @ x
    with refused(IndexError, "operand S", "out of range"):
        rf.compute("y[i] = S[i,j] * x[j]", S=S, x=x)


def test_a_pattern_is_copied_once_and_a_fresh_one_never():
    S = sp.csr_array(sample((20, 20)))
    double = rf.kernel("B[i,j] = 2 * A[i,j]")
    for A in (S, rf.asarray(S)):
        assert np.shares_memory(double(A=A).coordinates(1), double(A=A).coordinates(1))
    B = double(A=S)
    assert np.shares_memory(B.to_scipy().indices, B.to_scipy().indices)
    product = B @ B
    assert np.shares_memory(product.to_scipy().indices, product.coordinates(1))


def test_the_copy_of_a_pattern_goes_with_its_array():
    total = rf.kernel("s = sum(A[i,j], i, j)")
    total(A=sp.eye_array(100_000, format="csr"))
    tracemalloc.start()
    for _ in range(3):
        total(A=sp.eye_array(100_000, format="csr"))
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 100_000


def test_zeroing_a_result_in_pytorch_leaves_the_operand_alone():
    torch = pytest.importorskip("torch")
    a = sample((N, N))
    A = torch.tensor(a).to_sparse_csr()
    rf.torch.compute("C[i,j] = 2 * A[i,j]", A=A).zero_()
    same(A.to_dense().numpy(), a)


@pytest.mark.parametrize("update", ["A += 1", "A *= 2", "A += A.T", "np.exp(A, out=A)"])
def test_a_view_follows_all_of_an_update_or_none(update):
    a = sample((N, N))
    A = rf.asarray(a, "csr")
    view = A.T
    exec(update, {"A": A, "np": np})
    assert any(np.array_equal(dense(view).T, either) for either in (a, dense(A)))
    assert not np.array_equal(dense(A), a)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_a_small_scipy_operand_is_read_as_it_is_at_each_call(format):
    S = sp.csr_array([[1.0, 0, 2], [0, 0, 3], [4, 5, 0]]).asformat(format)
    total, double = rf.kernel("y[i] = A[i,j] * (j + 1)"), rf.kernel("A[i,j] *= 2")

    def move_an_entry():
        (S.coords[1] if format == "coo" else S.indices)[0] = 1

    for change in (
        lambda: S.data.__imul__(3),
        lambda: double(A=S),
        lambda: setattr(S, "data", S.data + 1),
        lambda: setattr(S, "data", S.data.astype(np.float32)),
        move_an_entry,
        lambda: S.resize(3, 5),
        lambda: S.resize(2, 2),
    ):
        for _ in range(3):
            total(A=S)
        change()
        assert total(A=S).tolist() == (S @ np.arange(1, S.shape[1] + 1)).tolist()
