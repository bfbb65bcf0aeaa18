"""A loaded module from Python, and the command."""

import numpy as np
import pytest
import scipy.sparse
from mlir.regenerate import HERE

import rarefy as rf
from rarefy.cli import main

pytest.importorskip("lark")

TEXT = """
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Sparse = tensor<?x?xf64, #CSR>

func.func @spmv(%a: !Sparse, %x: tensor<?xf64>, %y: tensor<?xf64>) -> tensor<?xf64> {
  %r = linalg.matvec ins(%a, %x : !Sparse, tensor<?xf64>) outs(%y : tensor<?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}
func.func @square(%a: !Sparse) -> (!Sparse, index) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : !Sparse
  %out = tensor.empty(%n, %n) : !Sparse
  %r = linalg.matmul ins(%a, %a : !Sparse, !Sparse) outs(%out : !Sparse) -> !Sparse
  return %r, %n : !Sparse, index
}
func.func @pair() -> tensor<2xi32> {
  %r = arith.constant dense<[1, 2]> : tensor<2xi32>
  return %r : tensor<2xi32>
}
func.func @set.all(%m: memref<2xi32>, %v: i32) {
  linalg.fill ins(%v : i32) outs(%m : memref<2xi32>)
  return
}
func.func @double(%a: !Sparse {linalg.inplaceable = true}) -> !Sparse {
  %r = linalg.add ins(%a, %a : !Sparse, !Sparse) outs(%a : !Sparse) -> !Sparse
  return %r : !Sparse
}
func.func @read_again(%a: !Sparse) -> !Sparse {
  %r = call @double(%a) : (!Sparse) -> !Sparse
  return %a : !Sparse
}
"""
DENSE = np.array([[1.0, 0, 2], [0, 0, 0], [0, -3, 4]])


@pytest.fixture(scope="module")
def module():
    return rf.mlir.load(TEXT)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csc_array, np.ndarray.tolist])
def test_arguments_are_converted_and_left_unchanged(module, kind):
    y = np.ones(3)
    np.testing.assert_array_equal(module.spmv(kind(DENSE), [1, 2, 3], y), DENSE @ [1, 2, 3] + 1)
    assert (y == 1).all()


def test_sparse_and_scalar_results(module):
    product, side = module.square(rf.asarray(DENSE, "csr"))
    assert product.format == rf.Format("csr") and side == 3
    np.testing.assert_array_equal(product.to_numpy(), DENSE @ DENSE)


def test_a_result_is_not_the_constant(module):
    module.pair()[:] = 0
    assert module.pair().tolist() == [1, 2]


def test_a_memref_is_shared(module):
    array = np.zeros(2, np.int32)
    assert module["set.all"](array, 7) is None
    assert array.tolist() == [7, 7]


def test_inplaceable_argument_shows_the_change(module):
    np.testing.assert_array_equal(module.read_again(DENSE).to_numpy(), 2 * DENSE)


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        ("spmv", (DENSE,), TypeError, "takes 3 arguments, not 1"),
        ("spmv", (DENSE, np.ones(2), np.ones(3)), ValueError, "%a is 3, but .* %x is 2"),
        ("spmv", (DENSE, DENSE, np.ones(3)), ValueError, r"argument 2 .* \[3, 3\]"),
        ("square", (DENSE * 1j,), TypeError, "expected f64, found complex128"),
        ("set.all", ([0, 0], 1), TypeError, "must be an array of int32"),
        ("set.all", (np.zeros(2, np.int32), 2**40), ValueError, "does not fit"),
        ("spmm", (), AttributeError, "no function @spmm; it has @spmv"),
    ],
)
def test_bad_call(module, name, arguments, kind, message):
    with pytest.raises(kind, match=message) as caught:
        getattr(module, name)(*arguments)
    assert isinstance(caught.value, rf.RarefyError)


def test_sampled_product_is_never_formed():
    side = 2**19  # the whole product would take two terabytes
    module = rf.mlir.load(f"""
        #CSR = #sparse_tensor.encoding<{{lvlTypes = ["dense", "compressed"]}}>
        !S = tensor<{side}x{side}xf64, #CSR>
        !U = tensor<{side}x2xf64>
        !P = tensor<{side}x{side}xf64>
        func.func @sample(%s: !S, %u: !U) -> !S {{
          %zero = arith.constant dense<0.0> : !P
          %p = linalg.matmul_transpose_b ins(%u, %u : !U, !U) outs(%zero : !P) -> !P
          %out = tensor.empty() : !S
          %r = linalg.mul ins(%p, %s : !P, !S) outs(%out : !S) -> !S
          return %r : !S
        }}""")
    U = np.arange(2.0 * side).reshape(side, 2)
    S = rf.from_coords([[1, 70], [3, 2]], [2.0, -1.0], (side, side), "csr")
    assert module.sample(S, U).values.tolist() == [2 * U[1] @ U[3], -U[70] @ U[2]]


def test_collapsed_tensor_is_never_formed():
    # As CSR, the collapsed matrix would need a position for each of 2^40 rows.
    module = rf.mlir.load("""
        #CSF = #sparse_tensor.encoding<{lvlTypes = ["compressed", "compressed", "compressed"]}>
        !T = tensor<1048576x1048576x2xf64, #CSF>
        #CSR = #sparse_tensor.encoding<{lvlTypes = ["dense", "compressed"]}>
        !M = tensor<1099511627776x2xf64, #CSR>
        func.func @columns(%t: !T) -> tensor<2xf64> {
          %m = tensor.collapse_shape %t [[0, 1], [2]] : !T into !M
          %zero = arith.constant dense<0.0> : tensor<2xf64>
          %r = linalg.reduce { arith.addf } ins(%m : !M)
            outs(%zero : tensor<2xf64>) dimensions = [0]
          return %r : tensor<2xf64>
        }""")
    T = rf.from_coords([[0, 9, 9], [5, 5, 6], [1, 0, 1]], [1.0, 2.0, 4.0], (2**20, 2**20, 2), "csf")
    assert module.columns(T).tolist() == [2, 5]


def test_random_functions_permute_and_stay_in_range():
    module = rf.mlir.load("""
        func.func private @rtsrand(index) -> !llvm.ptr
        func.func private @rtrand(!llvm.ptr, index) -> index
        func.func private @shuffle(memref<?xi64>, !llvm.ptr)
        func.func @draw(%m: memref<?xi64>, %n: index) -> index {
          %g = call @rtsrand(%n) : (index) -> !llvm.ptr
          call @shuffle(%m, %g) : (memref<?xi64>, !llvm.ptr) -> ()
          %r = call @rtrand(%g, %n) : (!llvm.ptr, index) -> index
          return %r : index
        }""")
    order = np.zeros(20, np.int64)
    assert 0 <= module.draw(order, 5) <= 5
    assert sorted(order) == list(range(20)) != order.tolist()


@pytest.mark.parametrize(
    "options",
    [
        "vl=8 parallelization-strategy=any-storage-outer-loop reassociate-fp-reductions=false",
        "vl=0 parallelization-strategy=0 enable-index-reduction=true vectorization-strategy=2",
    ],
)
def test_options_change_no_result(options):
    found = rf.mlir.load(TEXT, sparsifier=options).spmv(DENSE, np.ones(3), np.zeros(3))
    np.testing.assert_array_equal(found, DENSE.sum(1))


@pytest.mark.parametrize("options", ["lanes=8", "vl=many", "parallelization-strategy=fast"])
def test_bad_option(options):
    with pytest.raises(rf.RarefyError, match=options.partition("=")[0]):
        rf.mlir.load(TEXT, sparsifier=options)


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["mlir", *map(str, arguments)])
    return stop.value.code or 0, *capsys.readouterr()


def test_command_finds_the_entry(capsys):
    program = HERE / "programs" / "first_generation.mlir"
    expected = program.with_suffix(".out").read_text()
    assert command(capsys, program, "--sparsifier=enable-runtime-library=false") == (
        0,
        expected,
        "",
    )


def test_command_reports_a_mistake(capsys, tmp_path):
    status, _, message = command(capsys, tmp_path / "absent.mlir")
    assert status == 2 and "absent.mlir: No such file" in message
    status, _, message = command(capsys, HERE / "programs" / "control_flow.mlir", "-e", "start")
    assert status == 2 and "no function @start" in message


def test_the_older_sort_has_a_buffer_for_each_key():
    module = rf.mlir.load("""
        !M = memref<?xi32>
        func.func @order(%n: index, %a: !M, %b: !M, %c: memref<?xf64>) {
          sparse_tensor.sort %n, %a, %b jointly %c : !M, !M jointly memref<?xf64>
          return
        }""")
    a, b, c = np.int32([2, 1, 2, 0]), np.int32([9, 5, 3]), np.arange(3.0)
    module.order(3, a, b, c)
    assert (a.tolist(), b.tolist(), c.tolist()) == ([1, 2, 2, 0], [5, 3, 9], [1, 2, 0])
