"""Programs as other tools write them: torch-mlir's exports, and what `mlir-opt` prints."""

import shutil

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from mlir.regenerate import HERE
from mlir.rewritings import REWRITINGS, printed, rewritten

import rarefy as rf
from rarefy.cli import main

pytest.importorskip("lark")

# Between them these have most layouts of the generic form. `rewritings.py` runs all programs.
CHOSEN = {
    "generic": """
        affine_loop assemble_and_disassemble binary_sides buffer_getters coiterate control_flow
        expand_and_compress foreach_order generic_gather index_switch iterate_levels map_and_reduce
        memref_driver memref_views pad print_scalars push_back_and_sort slice_dynamic vector_driver
    """,
    "locations": "control_flow generic_gather power_by_integer",
    "loops": "binary_union generic_in_place matmul_sparse print_coo slice_static",
}
CASES = [
    (HERE / "programs" / f"{name}.mlir", how) for how in CHOSEN for name in CHOSEN[how].split()
]


@pytest.mark.skipif(not shutil.which("mlir-opt"), reason="mlir-opt is not on the PATH")
@pytest.mark.parametrize(("program", "how"), CASES, ids=lambda part: getattr(part, "stem", part))
def test_prints_the_same_after_mlir_opt(program, how):
    text = rewritten(program, REWRITINGS[how])
    assert printed(program, text) == program.with_suffix(".out").read_text()


def test_graph_network_from_torch_mlir():
    """Two layers with a ReLU and a log_softmax. Each weight and bias counts up from -1 to 1."""
    shapes = [(3, 4), (3,), (2, 3), (2,)]
    W1, b1, W2, b2 = (np.linspace(-1, 1, np.prod(shape)).reshape(shape) for shape in shapes)
    A = scipy.sparse.random_array((6, 6), density=0.4, format="csr", dtype="float32", rng=0)
    X = np.random.default_rng(0).standard_normal((6, 4), "float32")
    wanted = scipy.special.log_softmax(A @ (np.maximum(A @ (X @ W1.T + b1), 0) @ W2.T + b2), 1)
    found = rf.mlir.load(HERE / "data" / "graph_network.mlir").main(A, X)
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6)


def test_unused_seed_and_another_dialects_attributes_are_passed_over():
    module = rf.mlir.load("""
        module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<"a > b", 1>>} {
          ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
          func.func @f(%x: i08) -> i8 attributes {} { return %x : i8 }
        }""")
    assert module.f(5) == 5


def lookup(subscript, before="", operand="tensor<?xindex>"):
    loops = ", ".join("ij"[: operand.count("?")])
    maps = ", ".join([f"affine_map<({loops}) -> ({loops})>"] * 2)
    kinds, result = ", ".join(['"parallel"'] * operand.count("?")), operand.replace("index", "f64")
    return rf.mlir.load(f"""{before}
        func.func @f(%table: tensor<?xf64>, %ids: {operand}, %out: {result}) -> {result} {{
          %r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
              ins(%ids : {operand}) outs(%out : {result}) {{
          ^bb0(%id: index, %old: f64):
            {subscript}
            linalg.yield %x : f64
          }} -> {result}
          return %r : {result}
        }}""").f


EXTRACT = "%x = tensor.extract %table[%at] : tensor<?xf64>"


def test_extract_costs_one_read():
    """A search along the table for each element would take 10^12 steps."""
    n = 1_000_000
    table, ids = np.arange(n) + 0.5, np.random.default_rng(0).integers(-5, n + 5, n)
    found = lookup(EXTRACT.replace("%at", "%id"))(table, ids, table)
    np.testing.assert_array_equal(found, np.where((ids >= 0) & (ids < n), ids + 0.5, 0))


def test_extract_at_a_function_of_the_loop():
    f = lookup(f"%i = linalg.index 0 : index %at = arith.xori %i, %i : index {EXTRACT}")
    assert f(np.array([4.0, 5.0]), np.arange(3), np.zeros(3)).tolist() == [4, 4, 4]


def test_extract_at_the_values_of_a_vast_sparse_matrix():
    f = lookup(
        """%x = sparse_tensor.unary %id : index to f64 present = {
           ^bb0(%at: index):
             %y = tensor.extract %table[%at] : tensor<?xf64>
             sparse_tensor.yield %y : f64 } absent = {}""",
        "#E = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>",
        "tensor<?x?xindex, #E>",
    )
    ids = rf.from_coords([[1, 10**6], [5, 7]], [2, 1], (10**7, 10**7))
    found = f(np.array([4.0, 5.0, 6.0]), ids, rf.from_coords([[], []], [], ids.shape))
    assert found.values.tolist() == [6, 5]


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ('dense<"0x0501"> : tensor<9xi1>', [1, 0, 1, 0, 0, 0, 0, 0, 1]),
        ("dense_resource<mask> : tensor<3xi1>", [0, 1, 1]),
        ('dense_resource<"half.0"> : tensor<1xf16>', [1.5]),
    ],
)
def test_constants_in_bytes(written, wanted):
    kind = written.rpartition(": ")[2]
    module = rf.mlir.load(f"""
        func.func @f() -> {kind} {{ %r = arith.constant {written} return %r : {kind} }}
        {{-# dialect_resources: {{ builtin: {{
          mask: "0x01000000000101", "half.0": "0x02000000003E" }} }} #-}}""")
    assert module.f().tolist() == wanted


def test_weights_do_not_count_toward_the_length_of_a_program(monkeypatch):
    monkeypatch.setattr("rarefy.mlir.limits.SOURCE_LENGTH", 1000)
    weights = np.arange(500, dtype="float32")
    kind = f"tensor<{len(weights)}xf32>"
    module = rf.mlir.load(f"""
        func.func @f() -> {kind} {{
          %r = arith.constant dense_resource<w> : {kind} return %r : {kind} }}
        {{-# dialect_resources: {{ builtin: {{ w: "0x04000000{weights.tobytes().hex()}" }} }} #-}}
        // the end""")
    np.testing.assert_array_equal(module.f(), weights)


def test_an_assembled_zero_is_an_entry_of_its_group():
    module = rf.mlir.load("""
        #NV = #sparse_tensor.encoding<{
          map = (i) -> (i floordiv 4 : dense, i mod 4 : structured[2, 4]) }>
        func.func @f(%c: tensor<2xindex>, %v: tensor<2xf64>) -> index {
          %a = sparse_tensor.assemble (%c), %v
            : (tensor<2xindex>), tensor<2xf64> to tensor<4xf64, #NV>
          %n = sparse_tensor.number_of_entries %a : tensor<4xf64, #NV>
          return %n : index
        }""")
    assert module.f(np.array([0, 2]), np.array([0.0, 8.0])) == 2


@pytest.mark.parametrize(
    ("constant", "options", "wanted"),
    [
        ("2.5 : f32", [], "2.500000e+00\n"),
        ("0xFF800000 : f32", [], "-INF\n"),
        ("-3 : i32", [], "-3\n"),
        ("-3 : i32", ["--entry-point-result=void"], ""),
    ],
)
def test_command_prints_the_entrys_result(constant, options, wanted, tmp_path, capsys):
    kind, path = constant[-3:], tmp_path / "program.mlir"
    body = f"%r = arith.constant {constant} return %r : {kind}"
    path.write_text(f"func.func @main() -> {kind} {{ {body} }}")
    with pytest.raises(SystemExit):
        main(["mlir", str(path), *options])
    assert capsys.readouterr().out == wanted
