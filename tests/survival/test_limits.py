"""Inputs past a stated limit are refused at little cost, and those at a limit work."""

import numpy as np

import rarefy as rf
from rarefy.base import limits


def test_refusals_take_little_time_and_memory(run):
    run("""
        def names(prefix, count, glue=","):
            return glue.join(f"{prefix}{n}" for n in range(count))

        sources = {
            "length": "y[i] = x[i]" + " " * 10_000_000,
            "brackets": "y[i] = " + "(" * 40_000 + "x[i]" + ")" * 40_000,
            "signs": "y[i] = " + "-" * 90_000 + "x[i]",
            "calls": "y[i] = " + "abs(" * 150 + "x[i]" + ")" * 150,
            "powers": "y[i] = x[i]" + "**2" * 30_000,
            "long sum": "y[i] = x[i]" + "+1" * 45_000,
            "long subscript": "y[i] = x[i" + "+1" * 45_000 + "]",
            "operands": "y[i] = " + "+".join(["(" + names("x[i]*a", 12, "+") + ")"] * 12),
            "statements": "y[i] = x[i]\\n" * 5000,
            "rank": f"y[{names('i', 40)}] = x[{names('i', 40)}]",
            "indices": f"s = x[{names('i', 30)}] * z[{names('j', 30)}]",
            "digits": "y[i] = x[i] + " + "9" * 90_000,
            "huge power": "y[i] = x[i + 9**9**9**9]",
        }
        attempts = {name: lambda text=text: rf.kernel(text) for name, text in sources.items()} | {
            "huge constant": lambda: rf.compute("y[i] = x[i] + (1 << 10**15)", x=np.ones(1, int)),
            "levels": lambda: rf.Format(("dense",) * 100_000),
            "format text": lambda: rf.Format("(i) -> " + "(" * 1_000_000),
            "shape": lambda: rf.from_coords(np.zeros((1000, 0), int), [], (1,) * 1000),
            "side": lambda: rf.from_coords([[0]], [1], (2**63,)),
            "einsum": lambda: rf.einsum(",".join("i" * 5000), *[np.ones(1)] * 5000),
            "threads": lambda: rf.kernel("y[i] = x[i]", threads=10**6),
        }
        rf.einsum("i,i", np.ones(1), np.ones(1))
        before = peak_memory()
        for name, attempt in attempts.items():
            print(name, flush=True)
            start = time.process_time()
            try:
                attempt()
            except rf.RarefyError as error:
                assert len(str(error)) < 1000
            else:
                raise AssertionError("accepted")
            assert time.process_time() - start < 2
            assert peak_memory() - before < 200 << 20
    """)


def test_the_greatest_rank_works():
    indices = ",".join(f"i{n}" for n in range(limits.RANK))
    buffers = [[0, 2], [0, 1], *[[0, 1, 2], [0, 1]] * (limits.RANK - 1)]
    T = rf.from_buffers("csf", (2,) * limits.RANK, buffers, [2.0, 3.0])
    assert rf.compute(f"s = T[{indices}]", T=T) == 5


def test_the_deepest_nesting_works():
    depth = limits.NESTING - 2
    y = rf.compute("y[i] = " + "abs(" * depth + "x[i]" + ")" * depth, x=np.array([-1, 2]))
    assert y.tolist() == [1, 2]


def test_the_most_operands_work():
    A = rf.asarray(np.array([[1, 0], [0, -1]]), "csr")
    operands = {f"A{n}": A for n in range(limits.ACCESSES)}
    half = limits.ACCESSES // 2
    terms = [f"{name}[i,j]" for name in operands]
    source = f"s = ({'*'.join(terms[:half])}) * ({'*'.join(terms[half:])})"
    assert rf.compute(source, **operands) == 2
