"""Bad programs are refused by line and column, at load time wherever that is possible."""

import pytest

import rarefy as rf

pytest.importorskip("lark")

HEAD = """#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#id = affine_map<(i) -> (i)>
#each = {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
#total = {indexing_maps = [#id, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func private @unknown()
func.func @main() {
  %i = arith.constant 9 : index
  %f = arith.constant 1.0 : f64
  %s = arith.constant dense<1.0> : tensor<f64>
  %v = arith.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %m = tensor.empty() : tensor<2x3xf64, #CSR>
  %w = tensor.empty() : tensor<2xf64, #SV>
"""
LINE = HEAD.count("\n") + 1


def program(line):
    return f"{HEAD}{line}\n  return\n}}\n"


def generic(trait, output, body):
    kind = {"%v": "tensor<2xf64>", "%s": "tensor<f64>"}[output]
    return (
        f"%r = linalg.generic {trait} ins(%v : tensor<2xf64>) outs({output} : {kind}) "
        f"{{ ^bb0(%x0: f64, %y: f64): {body} linalg.yield %z : f64 }} -> {kind}"
    )


BELOW = "%ok = arith.cmpf ole, %x0, %f : f64"
DOUBLING = " ".join(f"%x{n + 1} = arith.addf %x{n}, %x{n} : f64" for n in range(40))
AT_LOAD = [
    ("%r = tosa.add %v, %v : (tensor<2xf64>) -> f64", "operation tosa.add is not supported"),
    ('%r = "tosa.abs"(%v) : (tensor<2xf64>) -> f64', "operation tosa.abs is not supported"),
    ("%r = gpu.spmv async [%i] %v{TRANSPOSE} + 1 : f64", "operation gpu.spmv is not supported"),
    ('%r = "arith.negf"(%f) : (f64) -> f32', "expected results of"),
    ('%r = "arith.negf"(%f, %f) : (f64) -> f64', "2 operands, 1 types"),
    ('%r = "arith.cmpf"(%f, %f) : (f64, f64) -> i1', "attribute predicate is missing"),
    ('%r = "tensor.dim"(%v) : (tensor<2xf64>) -> index', "1 operands do not fit"),
    ("%r = arith.constant dense_resource<w> : tensor<2xf32>", "does not hold the resource w"),
    ("%r = arith.constant dense<1> : vector<[4]xi8>", "scalable vectors are not supported"),
    ("%r = tensor.empty() : tensor<2x!quant.uniform<i8:f32, 1.0>>", "type !quant.uniform is not"),
    ("%r = arith.negf %f : f64 loc(", "location is never closed"),
    ("%r = arith.addf %f, %nowhere : f64", "%nowhere is not defined"),
    ("%f = arith.negf %f : f64", "%f is defined twice"),
    ("%r = arith.addf %f, %i : f64", "%i has type index, not f64"),
    ("%r = arith.addi %f, %f : f64", "expected integer, found f64"),
    ("%r = arith.addf %f, %f f64", "expected 'exact' or ':'"),
    ("%r = arith.extf %f : f64 to f32", "cannot cast f64 to f32"),
    ("%r = arith.cmpf slt, %f, %f : f64", "slt is not one of its predicates"),
    ("%r = arith.constant 256 : i8", "256 does not fit in i8"),
    ("%r = arith.constant 1 : f32", "needs a decimal point"),
    ("%r = arith.constant 1 : i7", "i7 is not supported"),
    ("%r = arith.constant dense<[1, 2]> : tensor<3xi8>", r"do not have the shape \[3\]"),
    ("%r = arith.constant sparse<[[5]], [1]> : tensor<3xi8>", "coordinate lies outside"),
    (
        "%r = arith.constant dense<1> : tensor<99999x99999xi8> "
        "%e = tensor.extract %r[%i, %i] : tensor<99999x99999xi8>",
        "at most 134217728 elements",
    ),
    (f"%r = arith.constant dense<{'[' * 500}> : tensor<1xi8>", "at most 64 deep"),
    (f"%r = arith.constant {'9' * 5000} : i8", "at most 400 digits"),
    ("%a, %b = arith.negf %f : f64", "names for 2"),
    ("%r = tensor.empty() : tensor<2xf64, #CSR>", "encoding has rank 2"),
    ("%r = tensor.empty() : tensor<2xf64, #Other>", "#Other is not defined"),
    ("%r = tensor.empty() : tensor<?xf64>", "needs 1 sizes"),
    ("call @unknown() : () -> ()", "@unknown has no body"),
    ("call @main(%f) : (f64) -> ()", "@main's arguments"),
    ("%r = linalg.index 0 : index", "must be inside a linalg operation"),
    ("%r = tensor.empty() : !sparse_tensor.storage_specifier<#CSR>", "specifier is not supported"),
    (
        "%r:3 = sparse_tensor.unpack %m : tensor<2x3xf64, #CSR> "
        "to tensor<2xf64>, tensor<2x2xindex>, i32",
        "a COO tensor",
    ),
    ("^next:", "may have only one"),
    ("%r = affine.load %v[%i + 1] : memref<2xf64>", "arithmetic in a subscript or a bound is not"),
    ("%r = arith.truncf %f downward : f64 to f32", "found 'downward'"),
    ("; comment", "unexpected ';'"),
    (
        "%r = linalg.matvec ins(%m, %v : tensor<2x3xf64, #CSR>, tensor<2xf64>) "
        "outs(%v : tensor<2xf64>) -> tensor<2xf64>",
        "dimension 1 of %m is 3, but dimension 0 of %v is 2",
    ),
    (
        "%r = linalg.conv_1d ins(%v, %v : tensor<2xf64>, tensor<2xf64>) "
        "outs(%v : tensor<2xf64>) -> tensor<2xf64>",
        "indexed from 0 to 2",
    ),
    (
        generic("#total", "%s", "%z = arith.divf %x0, %y : f64").replace(
            "%v : tensor<2xf64>", "%w : tensor<2xf64, #SV>"
        ),
        "a reduction must combine",
    ),
    (
        generic("#each", "%v", "%z = arith.negf %x0 : f64 vector.print %z : f64"),
        "not supported inside this kernel",
    ),
    (generic("#each", "%v", f"{DOUBLING} %z = arith.negf %x40 : f64"), "at most 2000 operations"),
]


@pytest.mark.parametrize(("line", "message"), AT_LOAD, ids=[message for _, message in AT_LOAD])
def test_refused_before_anything_runs(line, message):
    with pytest.raises(rf.RarefyError, match=rf"^<mlir>:{LINE}:\d+: .*{message}"):
        rf.mlir.load(program(line))


def test_caret_marks_the_column():
    with pytest.raises(ValueError) as caught:
        rf.mlir.load(program("  %r = arith.addf %f, %nowhere : f64"))
    first, text, caret = str(caught.value).split("\n")
    assert first.startswith(f"<mlir>:{LINE}:23: ")
    assert text[caret.index("^") :].startswith("%nowhere")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%r = tensor.extract %v[%i] : tensor<2xf64>", r"\[9\] lies outside the shape \[2\]"),
        ("%r = tensor.insert %f into %m[%i, %i] : tensor<2x3xf64, #CSR>", "lies outside"),
        ("%z = arith.subi %i, %i : index scf.for %k = %z to %i step %z {}", "must be positive"),
        ('%no = arith.constant false cf.assert %no, "never true"', "never true"),
        (
            generic("#each", "%v", f'{BELOW} cf.assert %ok, "too large" %z = arith.negf %x0 : f64'),
            "cf.assert: too large",
        ),
        (
            generic(
                "#total",
                "%s",
                "%z = arith.addf %x0, %y : f64 %ok = arith.cmpf ole, %y, %f : f64 "
                'cf.assert %ok, "the sum so far"',
            ),
            "cf.assert: the sum so far",
        ),
    ],
)
def test_failure_at_run_time_names_its_line(line, message):
    module = rf.mlir.load(program(line))
    with pytest.raises(rf.RarefyError, match=rf"^<mlir>:{LINE}:\d+: .*{message}"):
        module.main()


def test_endless_recursion():
    with pytest.raises(rf.RarefyError, match="recursion limit"):
        rf.mlir.load(program("call @main() : () -> ()")).main()


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("map = (i, j) -> (i : dense, j - i : compressed)", "a level must be a dimension"),
        ("map = [c](i, j) -> (i : dense, j : compressed)", "symbols"),
        ("map = (i, j) -> (i : dense, j : packed)", "packed is not a level format"),
        ("map = (i, j) -> (i : dense)", "stores the dimension"),
        ("map = (i) -> (i : compressed), posWidth = 12", "a width is"),
        ("map = (i) -> (i : compressed), implicitVal = 1.0 : f64", "must be zero"),
        ('lvlTypes = ["dense"], colour = 1', "colour is not a key"),
    ],
)
def test_bad_encoding(encoding, message):
    with pytest.raises(rf.RarefyError, match=rf"^<mlir>:1:\d+: .*{message}"):
        rf.mlir.load(f"#E = #sparse_tensor.encoding<{{ {encoding} }}>")
