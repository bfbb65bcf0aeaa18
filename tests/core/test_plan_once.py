"""One plan and one code for many shapes, in this process and the next. The log shows which."""

import concurrent.futures
import gc
import itertools
import logging
import pickle
import string
import subprocess
import sys
import textwrap
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from fuzzing.check import fresh

import rarefy as rf
from core.support import close, same, sample
from rarefy.runtime import codegen, disk_cache, dispatch, host, jit, store

SPMM = "Y[i,k] = A[i,j] * X[j,k]"


@pytest.fixture
def made(caplog):
    """Gives the kinds of thing that were searched for, elaborated or compiled since last asked."""
    caplog.set_level(logging.INFO, "rarefy")

    def since():
        kinds = [line.split()[0] for line in caplog.messages if "found on disk" not in line]
        caplog.clear()
        return set(kinds) - {"plan"}

    return since


def matrix(rows, columns, entries, seed=0):
    return rf.random((rows, columns), entries / rows / columns, "csr", rng=seed)


def test_new_shapes_counts_and_widths_reuse_the_search_and_the_code(made):
    product = fresh(SPMM, threads=2)
    product(A=matrix(500, 400, 3000), X=sample((400, 5), 0, 1))
    for n in range(12):
        A, X = (
            matrix(200 + 70 * n, 900 - 31 * n, 500 + 400 * n, n),
            sample((900 - 31 * n, 2 + 3 * n), n, 1),
        )
        made()
        Y = product(A=A, X=X)
        assert not made()
        close(Y, A.to_scipy() @ X)


def test_slices_reuse_the_search_and_the_code(made):
    A = matrix(600, 700, 5000)
    dense = A.to_numpy()
    A[3:400:2, 5:600:3]
    made()
    for step in range(2, 9):
        key = slice(step, 590, step), slice(2 * step, 690 - step, step + 1)
        part = A[key]
        assert not made()
        np.testing.assert_array_equal(part.to_numpy(), dense[key])
        made()


def test_a_shape_that_breaks_a_condition_is_elaborated_again():
    window, padded = fresh("y[i] = x[i+p] * f[p]"), fresh("y[i] = x[i-1]")
    for length, taps in [(30, 3), (31, 3), (9, 9), (1, 1), (200, 40), (300, 50), (30, 3)]:
        x, f = sample(length, 1, 1), sample(taps, 2, 1)
        close(window(x=x, f=f), np.correlate(x, f))
        for size in (0, 1, length, length + 3):
            same(padded({"i": size}, x=x), np.r_[0, x, 0, 0, 0][:size])
    with pytest.raises(rf.RarefyError, match="needs 5 elements"):
        window(x=np.ones(4), f=np.ones(5))


@pytest.mark.parametrize(
    "source", [SPMM, "C[i,j] = A[i,j] * X[i,k] * X[j,k]", "Y[j,k] = A[i,j] * exp(X[i,k])"]
)
def test_the_bits_do_not_depend_on_what_ran_before(source):
    A, X = matrix(700, 700, 30_000), sample((700, 21), 0, 1).astype("f4") / 7
    first = rf.asarray(fresh(source, threads=2)(A=A, X=X)).values
    used = fresh(source, replace(host.target(2), specialise_from=1e6, waits_from=0))
    for other in (matrix(90, 90, 200), matrix(3000, 3000, 9000)):
        used(A=other, X=np.ones((other.shape[0], 40), "f4"))
    for _ in range(20):  # on the way, the width is compiled in
        assert rf.asarray(used(A=A, X=X)).values.tobytes() == first.tobytes()


def test_calls_go_on_while_the_best_code_is_compiled(monkeypatch):
    source = "y[i] = abs(A[i,j]) * X[j] / 3"  # whose code no other test has loaded
    product = fresh(source, replace(host.target(2), specialise_from=1e4))
    A, X = matrix(900, 900, 90_000), sample(900, 0, 1)
    first, allowed, tiers = product(A=A, X=X), threading.Event(), []

    def held(text, cpu, tier, plain=codegen.object_code):
        tiers.append(tier)
        assert allowed.wait(60)
        return plain(text, cpu, tier)

    monkeypatch.setattr(codegen, "object_code", held)
    monkeypatch.setattr(disk_cache, "read", lambda key: None)
    for _ in range(10):
        same(product(A=A, X=X), first)
    allowed.set()
    concurrent.futures.wait(jit._compiling.copy())
    same(product(A=A, X=X), first)
    assert set(tiers) == {codegen.Tier.BEST}
    (binding,) = product._dispatcher.bindings.values()
    assert [f.executable.tier for f in binding._fitted.values()] == [codegen.Tier.BEST]


def test_a_stencil_gets_loops_for_short_regular_rows_at_any_size():
    product = fresh("y[i] = A[i,j] * x[j]")
    for n in (9_000, 50_000):
        band = sp.diags_array([1.0, 2, 3], offsets=[-7, 0, 1], shape=(n, n), format="csr")
        x = sample(n, 0, 1)
        for A, peeled in [(rf.asarray(band), True), (matrix(n, n, 3 * n), False)]:
            assert ("peel" in product.explain(A=A, x=x)) == peeled
            close(product(A=A, x=x), A.to_scipy() @ x)


@pytest.mark.parametrize(("rows", "flat"), [(30_000, True), (300, False)])
def test_a_list_is_walked_flat_only_if_its_runs_are_short(rows, flat):
    A, x = matrix(rows, 4000, 40_000).asformat("coo"), sample(4000, 0, 1)
    product = fresh("y[i] = A[i,j] * x[j]")
    assert ("flat list" in product.explain(A=A, x=x)) == flat
    close(product(A=A, x=x), A.to_scipy() @ x)


def test_a_job_that_a_nominal_plan_would_waste_gets_its_own():
    chain = fresh("Y[i,l] = U[i,j] * V[j,k] * W[k,l]")
    for sides in [(4000, 3, 4000, 3), (3, 4000, 3, 4000)]:
        U, V, W = (sample(shape, 0, 1) for shape in itertools.pairwise(sides))
        steps = chain._planned(None, {"U": U, "V": V, "W": W}).steps
        assert sum(step.cost for step in steps) < 4000**2 / 8
        close(chain(U=U, V=V, W=W), np.linalg.multi_dot([U, V, W]))


def test_a_given_loop_order_spares_a_large_job_a_search_of_its_own(made):
    A, X = matrix(20_000, 2000, 2_000_000), sample((2000, 200), 0, 1)
    for order, searches in [(None, True), (("i", "j", "k"), False)]:
        product = fresh("Y[i,k] = A[i,j] * X[j,k] * 3", order=order)
        product(A=matrix(500, 400, 3000), X=X[:400])
        made()
        close(product(A=A, X=X), A.to_scipy() @ X * 3)
        assert ("search" in made()) == searches


def test_only_shapes_that_come_again_pile_up():
    double = fresh("y[i] = 2 * x[i]")
    for kept in (dispatch._KEPT_AT_ONCE, 100):
        for n in range(100, 200):
            same(double(x=np.ones(n)), np.full(n, 2.0))
        assert len(double._dispatcher.bindings) == kept


PROGRAM = """
    import logging, sys
    import numpy as np
    import rarefy as rf

    logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
    A = rf.random((300, 300), 0.02, "csr", rng=0)
    normalise = rf.jit(lambda A: A / (1 + A.sum(1)[:, None]))
    print("answer", (normalise(A) @ A.T).sum(), "rarefy.compiler.pipeline" in sys.modules)
"""


def test_a_second_process_neither_searches_nor_compiles(tmp_path, monkeypatch):
    monkeypatch.setenv("RAREFY_CACHE_DIR", str(tmp_path))

    def run():
        command = [sys.executable, "-c", textwrap.dedent(PROGRAM)]
        *log, answer = subprocess.check_output(command, text=True).splitlines()
        return [line for line in log if "found on disk" not in line], answer.split()[1:]

    log, (answer, loaded) = run()
    assert any("search" in line for line in log) and any("compiled" in line for line in log)
    assert loaded == "True"
    assert run() == ([], [answer, "False"])
    for path in sorted(tmp_path.iterdir())[::2]:  # plans lose their code, and code its plans
        path.unlink()
    assert run()[1][0] == answer


@pytest.mark.parametrize(
    "callee", [print, subprocess.call, disk_cache.write, rf.compute, store._Reader]
)
def test_a_stored_plan_cannot_call_anything(callee, tmp_path, monkeypatch, capsys):
    class Planted:
        def __reduce__(self):
            return callee, ("ran",)

    monkeypatch.setenv("RAREFY_CACHE_DIR", str(tmp_path))
    disk_cache.write(key := "ab" * 32, pickle.dumps((Planted(),)))
    assert store.load(key, "a test") is None
    assert not capsys.readouterr().out


def test_a_ring_of_twelve_is_contracted_in_pairs():
    matrices, letters = [matrix(80, 80, 300, n) for n in range(12)], string.ascii_lowercase
    subscripts = ",".join(letters[n] + letters[(n + 1) % 12] for n in range(12))
    wanted = np.trace(np.linalg.multi_dot([each.to_numpy() for each in matrices]))
    close(rf.einsum(subscripts + "->", *matrices), wanted)


def test_an_einsum_of_seven():
    terms = "abc,cde,efg,gha,bdi,fhj,ijk"
    arrays = [sample((4, 4, 4), n, 0.5) for n in range(7)]
    got = rf.einsum(terms + "->k", *(rf.asarray(a, "csf") for a in arrays), format="dense")
    close(got, np.einsum(terms + "->k", *arrays, optimize=True))


def test_a_long_chain_and_a_deep_choice():
    A, x = matrix(100, 100, 200), sample(100, 0, 1)
    lines = ["t0[i] = x[i]", *(f"t{n + 1}[i] = A[i,j] * t{n}[j]" for n in range(60))]
    close(rf.compute("\n".join(lines), A=A, x=x), np.linalg.matrix_power(A.to_numpy(), 60) @ x)
    operands, text = {f"A{n}": matrix(20, 20, 40, n) for n in range(31)}, "A0[i,j]"
    wanted = operands["A0"].to_numpy()
    for name, each in list(operands.items())[1:]:
        text = f"where({name}[i,j] > 0.5, {name}[i,j], {text})"
        wanted = np.where(each.to_numpy() > 0.5, each.to_numpy(), wanted)
    same(rf.compute(f"C[i,j] = {text}", **operands), wanted)


def test_each_stage_prints(caplog):
    A = matrix(9, 9, 20)
    caplog.set_level(logging.DEBUG, "rarefy.stages")
    fresh(f"y[i] = A[i,j] * x[j] * {time.time()}")(A=A, x=np.ones(9))
    stages = [message.partition(":")[0].removeprefix("after ") for message in caplog.messages]
    assert stages == ["elaborate", "search", "shape", "size", "lower"]


class TestBind:
    def test_it_takes_a_snapshot(self):
        A, x = matrix(50, 60, 200), sample(60, 0, 1)
        wanted, product = A.to_numpy() @ x, rf.kernel("y[i] = c * A[i,j] * x[j]")
        bound, both = product.bind(A=A, c=2), product.bind(x=x).bind(c=2)
        other = product.bind(A=A * 3, c=2)
        close(bound(x=x), 2 * wanted), close(other(x=x), 6 * wanted)
        given, kept = A.copy(), x.copy()
        A.values[:], x[:] = 0, 0
        close(bound(x=kept), 2 * wanted), close(both(A=given), 2 * wanted)
        close(pickle.loads(pickle.dumps(bound))(x=kept), 2 * wanted)

    def test_a_transpose_is_made_once(self, monkeypatch):
        from rarefy.runtime.steps import Runnable

        A, B = matrix(3000, 3000, 20_000), matrix(3000, 3000, 20_000, 1)
        bound, ran = rf.kernel("C[i,j] = A[j,i] + B[i,j]", format="csr").bind(A=A), []
        bound(B=B)
        run = Runnable.run
        monkeypatch.setattr(Runnable, "run", lambda *args: ran.append(run(*args)))
        C = bound(B=B)
        assert len(ran) == 1 < bound.explain(B=B).count("Step ")
        assert not (C.to_scipy() != A.to_scipy().T + B.to_scipy()).nnz

    def test_results_are_never_shared(self):
        constant = rf.kernel("y[i] = 2 * x[i]").bind(x=np.ones(3))
        constant()[:] = 0
        same(constant(), np.full(3, 2.0))

    def test_sizes_are_bound_too(self):
        same(rf.kernel("y[i] = x[i-1]").bind({"i": 3})(x=np.ones(1)), np.array([0.0, 1, 0]))

    def test_what_is_refused(self):
        update = rf.kernel("y[i] += x[i]")
        with pytest.raises(rf.RarefyError, match="y is updated in place"):
            update.bind(y=np.ones(2))
        with pytest.raises(rf.RarefyError, match="no operand z"):
            update.bind(z=1)
        with pytest.raises(rf.RarefyError, match="x is already bound"):
            update.bind(x=np.ones(2))(x=np.ones(2), y=np.ones(2))


@pytest.mark.parametrize("enabled", [True, False])
def test_planning_leaves_the_cycle_collector_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(rf.RarefyError):
            fresh("y[i] = x[i] + z[i]")(x=np.ones(2), z=np.ones(3))
        assert gc.isenabled() == enabled
        assert fresh("y[i] = x[i] + z[i]")(x=np.ones(2), z=np.ones(2)).tolist() == [2, 2]
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("enabled", [True, False])
def test_the_import_pauses_the_cycle_collector_and_leaves_it_as_it_was(enabled):
    program = f"""
        import gc, numpy
        passes = []
        gc.callbacks.append(lambda phase, details: passes.append(phase))
        gc.{"enable" if enabled else "disable"}()
        import rarefy
        rarefy.einsum
        print(gc.isenabled(), passes.count("start") < 10)
    """
    printed = subprocess.check_output([sys.executable, "-c", textwrap.dedent(program)], text=True)
    assert printed.split() == [str(enabled), "True"]
