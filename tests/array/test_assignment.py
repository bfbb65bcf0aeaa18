import numpy as np
import pytest
import scipy.sparse

import rarefy as rf

HUGE = 10**12


def draw_key(oracle, shape):
    """Any key that NumPy takes for this shape."""
    rng = oracle.rng

    def part(side):
        start, stop = rng.integers(-side - 1, side + 2, 2).tolist()
        return oracle.pick(
            [
                slice(None),
                slice(start, None, oracle.pick([1, 2, -1])),
                slice(None, stop, oracle.pick([1, 3, -2])),
                int(rng.integers(-side, side)),
                rng.integers(-side, side, oracle.pick([(3,), (3,), (1,), (2, 1), (2, 3), ()])),
                rng.integers(side, size=3).tolist(),
                rng.random(side) < 0.6,
            ]
        )

    while True:
        parts = [part(side) for side in shape[: oracle.pick([1, 2, 3, 3])]]
        if rng.random() < 0.1:
            parts[:2] = [rng.random(shape[:2]) < 0.4]
        if rng.random() < 0.3:
            parts.insert(rng.integers(len(parts) + 1), oracle.pick([None, ..., True]))
        try:
            np.zeros(shape)[tuple(parts)]
        except IndexError:
            continue
        return tuple(parts)


def draw_value(oracle, shape, dtype, fill):
    """A number or an array that broadcasts to `shape`, and the same for NumPy."""
    shape = tuple(oracle.pick([side, side, 1]) for side in shape[oracle.pick([0, 0, 1]) :])
    if oracle.rng.random() < 0.3 or len(shape) not in (1, 2, 3):
        return (oracle.pick([fill, 1]),) * 2
    tensor, dense = oracle.operand(shape, dtype, oracle.pick([fill, fill, 1]))
    return oracle.pick([tensor, dense, dense.tolist() if dense.size else dense]), dense


@pytest.mark.parametrize(
    ("shape", "dtype", "fill"),
    [
        ((6,), "int8", 0),
        ((4, 5), "float64", 0),
        ((4, 5), "float64", np.nan),
        ((5, 3), "bool", True),
        ((3, 4, 3), "float64", 3),
    ],
)
def test_random_assignments(oracle, rounds, shape, dtype, fill):
    for _ in range(rounds):
        tensor, dense = oracle.operand(shape, dtype, fill)
        format, dense = tensor.format, dense.copy()
        for _ in range(3):
            key = draw_key(oracle, shape)
            value, same = draw_value(oracle, dense[key].shape, dtype, fill)
            view, copy, before = tensor.T, tensor.copy(), dense.copy()
            context = f"{tensor}[{key}] = {value!r}"
            tensor[key], dense[key] = value, same
            assert tensor.format == format, context
            oracle.same(tensor, dense, context)
            oracle.same(copy, before, context)
            seen = view.to_numpy().T
            assert any(np.array_equal(seen, d, equal_nan=True) for d in (before, dense)), context


@pytest.mark.parametrize(
    "statement",
    [
        "A[A < 1] = 0",
        "A[A == 0] = 5",
        "A[A > 1] = np.nan",
        "A[[0, 2]] *= 2",
        "A[1] += 1",
        "A[:] = 7",
        "A[...] = np.exp(A)",
        "A[::-1] = A",
        "A[[0, 1]] = A[1], A[0]",
        "A[np.ix_([3, 0, 3], [1, 1, 2])] = np.arange(9).reshape(3, 3)",
        "A[[1, 1], [2, 2]] = [5, 0]",
        "A[0] = np.ones((1, 1, 4))",
        "A[False] = 1",
    ],
)
@pytest.mark.parametrize("traced", [False, True])
def test_idioms(oracle, statement, traced):
    def run(A):
        exec(statement, {"A": A, "np": np})
        return A + 0

    dense = oracle.operand((4, 4), "float64", 0)[1].copy()
    tensor = rf.asarray(dense, "csr")
    oracle.same((rf.jit(run) if traced else run)(tensor), run(dense))
    oracle.same(tensor, dense)


def test_the_fill_value_is_not_stored():
    A = rf.asarray([[1.0, 2, 0], [0, 3, 4]], "csr")
    A[1, 0] = A[0, 0] = 0
    A[:, 2] = [0, 0]
    assert A.values.tolist() == [2, 3]
    A[0] = rf.from_coords([[0, 2]], [0, 5], (3,))
    assert A.values.tolist() == [5, 3]


def test_the_cost_is_that_of_the_entries():
    A = rf.zeros((HUGE, HUGE), "dcsr")
    A[5, 7], A[-1, -1], A[6, 1], A[2, 2], A[3, 3] = 1, 2, 3, 4, 0.01
    A[9] = A[5]
    A[::2, 1:] = 0
    A[np.ix_(np.arange(10**5) + 10, np.arange(10**5))] = 0
    A[A < 0.1] = 0
    np.testing.assert_equal(A.to_coords(), ([[5, 9, HUGE - 1], [7, 7, HUGE - 1]], [1, 1, 2]))
    with pytest.raises(MemoryError):
        A[0] = 1


@pytest.mark.parametrize("format", ["csr", "dense"])
@pytest.mark.parametrize(
    ("key", "value", "error", "message"),
    [
        ((2, 0), 1, IndexError, "index 2 is out of range"),
        ([0, -3], 1, IndexError, "index -3 is out of range"),
        (0.5, 1, IndexError, "an index is an integer"),
        (([0, 1], [0, 1, 1]), 1, IndexError, "do not broadcast"),
        (0, [1, 2, 3], ValueError, r"the shape \(3,\) to a selection of shape \(2,\)"),
        ((0, 0), 300, OverflowError, "cannot assign this to int8"),
        (0, np.nan, ValueError, "cannot assign this to int8"),
        (0, 1j, TypeError, "cannot assign this to int8"),
        (0, "1", TypeError, "a number or an array, not str"),
    ],
)
def test_a_refusal_changes_nothing(format, key, value, error, message):
    A = rf.eye(2, dtype="int8", format=format)
    with pytest.raises(error, match=message) as caught:
        A[key] = value
    assert isinstance(caught.value, rf.RarefyError)
    assert A.to_numpy().tolist() == [[1, 0], [0, 1]]


def test_a_format_that_cannot_hold_the_result_changes_nothing():
    format = "(i, j) -> (i: dense, j floordiv 4: dense, j mod 4: structured[2, 4])"
    A = rf.asarray([[1.0, 0, 2, 0]], format)
    with pytest.raises(rf.RarefyError):
        A[0, 1] = 3
    A[0, :2] = [0, 3]
    assert (A.format, A.to_numpy().tolist()) == (format, [[0, 3, 2, 0]])


def test_under_jit_each_call_has_its_own_key_value_and_zeros():
    @rf.jit
    def pinned(A, rows, level):
        Z = rf.zeros(A.shape, "csr")
        Z[rows] = A[rows] * level
        return Z

    A = rf.asarray([[1.0, 2], [3, 4]], "csr")
    first, second = pinned(A, np.array([0]), 2.0), pinned(A, np.array([1]), 3.0)
    assert first.to_numpy().tolist() == [[2, 4], [0, 0]]
    assert second.to_numpy().tolist() == [[0, 0], [9, 12]]
    assert "assignment" in pinned.explain(A, np.array([0]), 2.0)


def test_under_jit_any_argument_is_assigned_to():
    @rf.jit
    def corner(level, *, arrays):
        for array in arrays:
            array[0, 1] = level

    arrays = [np.eye(2), scipy.sparse.eye_array(2, format="csr")]
    corner(5.0, arrays=arrays)
    assert arrays[0].tolist() == arrays[1].toarray().tolist() == [[1, 5], [0, 1]]


@pytest.mark.parametrize(
    ("statements", "lost"),
    [
        ("row = Y[0]; row *= 2", True),
        ("row = D[0]; row *= 2", True),
        ("for row in Y: row /= row.sum()", True),
        ("Z = Y.T.reshape(2, 2, 1); Z += 1", True),
        ("Y[0] *= 2; D[:, 1] += 1", False),
        ("row = Y[0]; row *= 2; row += 1; Y[0] = row", False),
        ("Y = Y.T; Y *= 2", False),
        ("Z = Y.flatten(); Z *= 2; Z[0] = 1", False),
        ("Z = Y[[1, 0]]; Z *= 2; Z[0] = 1", False),
        ("s = t = Y.sum(); s += 1; Y = Y * t + s", False),
        ("s = Y[0, 0]; s += Y[1]; Y = Y * s", False),
    ],
)
def test_under_jit_an_update_reaches_what_it_does_in_numpy(statements, lost):
    def run(D):
        exec(statements, names := {"D": D, "Y": D + 1})
        return names["Y"]

    ours, theirs = np.eye(2), np.eye(2)
    if lost:
        with pytest.raises(TypeError, match="does not reach the dense array"):
            rf.jit(run)(ours)
    else:
        np.testing.assert_equal((rf.jit(run)(ours), ours), (run(theirs), theirs))


def test_flatten_copies_a_dense_tensor():
    tensor = rf.asarray(np.eye(2))
    tensor.flatten()[0] = 5
    assert tensor[0, 0] == 1


def test_under_jit_an_assignment_that_would_be_lost_is_refused():
    outside = rf.zeros((2,))
    for view in (lambda D: D[0], np.transpose, np.ravel):
        with pytest.raises(TypeError, match="would not reach the dense array"):
            rf.jit(lambda D, view: view(D).__setitem__(1, 5))(np.eye(2), view)
    with pytest.raises(TypeError, match="a tensor that is not traced"):
        rf.jit(lambda x: outside.__setitem__(0, x))(1.0)
