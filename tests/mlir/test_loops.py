"""Compiled driver loops: they equal the interpreter, check what it checks, and can be stopped."""

import itertools
import signal
import threading

import numpy as np
import pytest
import scipy.sparse

import rarefy as rf

pytest.importorskip("lark")

from rarefy.mlir import limits, scalars
from rarefy.mlir.native.boundary import Compiled
from rarefy.mlir.types import Scalar

HEAD = """
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!A = tensor<?x?xf64, #CSR>
!V = tensor<?xf64>
!M = memref<?xf64>
"""
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
"""


def function(signature, body, before=""):
    return rf.mlir.load(f"{HEAD}{before}\nfunc.func @f{signature} {{{CONSTANTS}{body}}}").f


@pytest.fixture
def calls(monkeypatch):
    """Has an entry for each call of a compiled loop."""
    found, run = [], Compiled.run
    monkeypatch.setattr(Compiled, "run", lambda *given: found.append(1) or run(*given))
    return found


def operations(name):
    """Each scalar operation on this type, as a line that defines %r, with the type of %r."""
    element = Scalar.named(name)
    for key, formula in scalars.UNIFORM.items():
        if formula.family == element.family:
            yield f"{key} {', '.join(['%a', '%b', '%a'][: formula.arity])} : {name}", name
    for key, formula in scalars.COMPARISONS.items():
        if formula.family == element.family:
            yield f"{key}, %a, %b : {name}", "i1"
    casts = {
        "i8": [("extsi", "i64"), ("extui", "i32"), ("trunci", "i1"), ("uitofp", "f32")],
        "index": [("index_cast", "i8")],
        "f16": [("extf", "f64"), ("bitcast", "i16")],
        "f64": [("truncf", "f16")],
    }
    for cast, target in casts.get(name, ()):
        yield f"arith.{cast} %a : {name} to {target}", target


@pytest.mark.parametrize("name", ["i1", "i8", "index", "f16", "f64", "complex<f32>"])
def test_scalar_operations_equal_the_interpreters(name, calls, monkeypatch):
    element, lines = Scalar.named(name), list(operations(name))
    lines = lines[::-4] if name == "f16" else lines  # which takes long to compile
    samples = {
        "integer": [0, 1, -1, 2, 7, -7, 127, -128],
        "float": [0.0, -0.0, 0.5, -2.5, 3.0, np.inf, np.nan],
        "complex": [1 + 2j, -0.5 + 0.25j, 3j],
    }[element.family]
    a, b = np.array([*itertools.product(samples, repeat=2)]).astype(element.dtype).T
    outputs = "".join(f", %m{n}: memref<?x{result}>" for n, (_, result) in enumerate(lines))
    body = "".join(
        f"%r{n} = {line}\nmemref.store %r{n}, %m{n}[%i] : memref<?x{result}>\n"
        for n, (line, result) in enumerate(lines)
    )

    def results():
        found = [np.zeros(len(a), Scalar.named(result).dtype) for _, result in lines]
        function(
            f"(%n: index, %x: memref<?x{name}>, %y: memref<?x{name}>{outputs})",
            f"""scf.for %i = %c0 to %n step %c1 {{
              %a = memref.load %x[%i] : memref<?x{name}>
              %b = memref.load %y[%i] : memref<?x{name}>
              {body} }} return""",
        )(len(a), a, b, *found)
        return found

    compiled = results()
    monkeypatch.setattr(limits, "COMPILED_OPERATIONS", 0)
    for (line, _), found, wanted in zip(lines, compiled, results(), strict=True):
        if found.dtype.kind in "fc":
            tolerance = 8 * np.finfo(found.dtype).eps
            np.testing.assert_allclose(found, wanted, tolerance, err_msg=line)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=line)
    assert len(calls) == 1


SUM = (
    "(%x: !M, %low: index, %high: index, %step: index) -> f64",
    """%r = scf.for %i = %low to %high step %step iter_args(%s = %zero) -> f64 {
         %v = memref.load %x[%i] : !M
         %t = arith.addf %s, %v : f64
         scf.yield %t : f64 }
       return %r : f64""",
)


def test_any_strides_and_steps(calls):
    total, x = function(*SUM), np.arange(20.0)
    unaligned = np.zeros(20, [("pad", "u1"), ("x", "f8")])["x"]
    unaligned[:] = x
    for array in (x, x[::2], x[::-1], np.broadcast_to(3.0, 10), x):
        for bounds in ((0, 10, 1), (1, 10, 4), (5, 2, 3), (3, 2**63 - 1, 2**63 - 1)):
            assert total(array, *bounds) == array[slice(*bounds)].sum()
    assert calls and total(unaligned, 0, 20, 1) == x.sum()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ((0, 4, 1), r":13:\d+: memref.load: \[3\] lies outside the shape \[3\]"),
        ((-1, 2, 1), r"\[-1\] lies outside"),
        ((0, 2, 0), "the step is 0"),
    ],
)
def test_failure_names_its_line(bounds, message, calls):
    with pytest.raises(rf.RarefyError, match=message):
        function(*SUM)(np.ones(3), *bounds)
    assert calls


def test_read_only_memref_is_not_written():
    fill = function(
        "(%x: !M)", "scf.for %i = %c0 to %c1 step %c1 { memref.store %one, %x[%i] : !M } return"
    )
    fill(x := np.zeros(2))
    assert x.tolist() == [1, 0]
    with pytest.raises(rf.RarefyError, match="read-only"):
        fill(np.frombuffer(bytes(16)))


def test_ctrl_c_stops_an_endless_loop(calls):
    forever = function(
        "(%go: i1)", "scf.while : () -> () { scf.condition(%go) } do { scf.yield } return"
    )
    forever(False)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            forever(True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(calls) == 2


def test_rare_print_scratch_and_swapped_buffers(calls, capsys):
    f = function(
        "(%x: !M, %y: !M, %n: index) -> !M",
        """%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> (!M, !M) {
             %room = memref.alloc(%n) : !M
             %fresh = memref.load %room[%c0] : !M
             memref.store %one, %room[%c0] : !M
             %v = memref.load %a[%c0] : !M
             %w = arith.addf %v, %fresh : f64
             %next = arith.addf %w, %one : f64
             memref.store %next, %b[%c0] : !M
             %second = arith.cmpi eq, %i, %c1 : index
             scf.if %second { vector.print %next : f64 }
             scf.yield %b, %a : !M, !M }
           return %r#0 : !M""",
    )
    x, y = np.zeros(1), np.zeros(1)
    assert f(x, y, 5) is y and (x[0], y[0]) == (4, 5)
    assert capsys.readouterr().out == "2\n" and len(calls) == 1


def test_recursive_call_in_a_loop():
    power_of_two = function(
        "(%n: index) -> index",
        """%r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c1) -> index {
             %term = func.call @f(%i) : (index) -> index
             %t = arith.addi %s, %term : index
             scf.yield %t : index }
           return %r : index""",
    )
    assert power_of_two(5) == 32


@pytest.mark.parametrize(("read", "compiled"), [("%t", True), ("%x", True), ("%t_later", False)])
def test_insertion_leaves_the_old_tensor(read, compiled, calls):
    late = read.endswith("_later")
    f = function(
        "(%x: !V, %n: index) -> (!V, f64)",
        f"""%r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x, %s = %zero) -> (!V, f64) {{
              %v = tensor.extract {"%t" if late else read}[%c0] : !V
              %w = arith.addf %v, %one : f64
              %u = tensor.insert %w into %t[%c0] : !V
              %old = tensor.extract {"%t" if late else "%x"}[%c0] : !V
              scf.yield %u, %old : !V, f64 }}
            return %r#0, %r#1 : !V, f64""",
    )
    found, old = f(x := np.zeros(2), 3)
    assert (found[0], old, x[0]) == (1 if read == "%x" else 3, 2 if late else 0, 0)
    assert bool(calls) == compiled


def test_foreach_inserts_into_two_tensors(calls):
    """More entries than one batch holds, and in `%b` each row's later entries replace its first."""
    f = function(
        "(%x: !A, %e: !A) -> (!A, !A)",
        """%r:2 = sparse_tensor.foreach in %x init(%e, %e) : !A, !A, !A -> !A, !A do {
           ^bb0(%i: index, %j: index, %v: f64, %a: !A, %b: !A):
             %a1 = tensor.insert %v into %a[%j, %i] : !A
             %b1 = tensor.insert %v into %b[%i, %c0] : !A
             sparse_tensor.yield %a1, %b1 : !A, !A }
           return %r#0, %r#1 : !A, !A""",
    )
    x = scipy.sparse.random_array((150, 150), density=0.3, format="csr", rng=0)
    transposed, last = f(x, empty := rf.asarray(np.zeros(x.shape), "csr"))
    np.testing.assert_array_equal(transposed.to_numpy(), x.toarray().T)
    np.testing.assert_array_equal(last.values, x.data[x.indptr[1:] - 1])
    assert (transposed.nnz, empty.nnz, len(calls)) == (x.nnz, 0, 1)


LEVELS = [
    "i : dense, j : compressed",
    "j : compressed, i : dense",
    "i : compressed(nonunique), j : singleton",
    "i : dense, j : loose_compressed",
    "i floordiv 2 : dense, j : compressed, i mod 2 : dense",
]


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("levels", LEVELS)
def test_iterate_over_every_level(levels, interpreted, calls, monkeypatch):
    if interpreted:
        monkeypatch.setattr(limits, "COMPILED_OPERATIONS", 0)
    names = [f"%l{n}" for n in range(levels.count(":"))]
    where, listed = f"#E, lvls = 0 to {len(names)}", ", ".join(names)
    f = function(
        "(%x: !T, %out: memref<?x?xf64>)",
        f"""%all = sparse_tensor.extract_iteration_space %x lvls = 0 to {len(names)}
              : !T -> !sparse_tensor.iter_space<{where}>
            sparse_tensor.iterate %it in %all at ({listed}) : !sparse_tensor.iter_space<{where}> {{
              %v = sparse_tensor.extract_value %x at %it : !T, !sparse_tensor.iterator<{where}>
              %i, %j = sparse_tensor.crd_translate lvl_to_dim [{listed}] as #E : index, index
              memref.store %v, %out[%i, %j] : memref<?x?xf64> }}
            return""",
        f"#E = #sparse_tensor.encoding<{{ map = (i, j) -> ({levels}) }}> !T = tensor<?x?xf64, #E>",
    )
    x = rf.random((6, 9), 0.2, rng=1).to_numpy()
    f(x, out := np.zeros_like(x))
    np.testing.assert_array_equal(out, x)
    assert bool(calls) != interpreted


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("kind", ["compressed", "dense"])
def test_coiterate_takes_the_largest_case(kind, interpreted, calls, monkeypatch):
    if interpreted:
        monkeypatch.setattr(limits, "COMPILED_OPERATIONS", 0)
    aliases = "".join(
        f"""#{n} = #sparse_tensor.encoding<{{ map = (i) -> (i : {level}) }}>
            !{n} = tensor<?xf64, #{n}>  !S{n} = !sparse_tensor.iter_space<#{n}, lvls = 0>
            !I{n} = !sparse_tensor.iterator<#{n}, lvls = 0>"""
        for n, level in (("X", "compressed"), ("Y", kind))
    )
    f = function(
        "(%x: !X, %y: !Y, %out: !M)",
        """%sx = sparse_tensor.extract_iteration_space %x lvls = 0 : !X -> !SX
           %sy = sparse_tensor.extract_iteration_space %y lvls = 0 : !Y -> !SY
           sparse_tensor.coiterate (%sx, %sy) at (%i) : (!SX, !SY)
           case %ix, _ { memref.store %one, %out[%i] : !M }
           case %ix, %iy {
             %v = sparse_tensor.extract_value %y at %iy : !Y, !IY
             memref.store %v, %out[%i] : !M }
           return""",
        aliases,
    )
    x, y = (rf.random((40,), 0.4, rng=seed).to_numpy() for seed in (2, 3))
    f(x, y, out := np.full(40, -1.0))
    alone = 1 if kind == "compressed" else 0
    np.testing.assert_array_equal(out, np.where(x, np.where(y, y, alone), -1))
    assert bool(calls) != interpreted
