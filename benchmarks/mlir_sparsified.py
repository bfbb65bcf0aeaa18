"""Time the loops that `mlir-opt --sparsification` writes for SpMV, in rarefy and in `mlir-runner`.

python benchmarks/mlir_sparsified.py MATRIX.mtx ...

This needs mlir-opt and mlir-runner on the PATH. Both run the same program, which times itself.
"""

import contextlib
import io
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rarefy as rf

PROGRAM = """
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Sparse = tensor<?x?xf64, #CSR>
!Vector = tensor<?xf64>
func.func private @getTensorFilename(index) -> !llvm.ptr
func.func private @rtclock() -> f64

func.func @spmv(%a: !Sparse, %x: !Vector, %y: !Vector) -> !Vector {
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>,
                       affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %x : !Sparse, !Vector) outs(%y : !Vector) {
  ^bb0(%entry: f64, %element: f64, %sum: f64):
    %product = arith.mulf %entry, %element : f64
    %next = arith.addf %sum, %product : f64
    linalg.yield %next : f64
  } -> !Vector
  return %r : !Vector
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rounds = arith.constant 50 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %long = arith.constant 1.0e9 : f64
  %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %a = sparse_tensor.new %file : !llvm.ptr to !Sparse
  %m = tensor.dim %a, %c0 : !Sparse
  %n = tensor.dim %a, %c1 : !Sparse
  %for_x = tensor.empty(%n) : !Vector
  %for_y = tensor.empty(%m) : !Vector
  %x = linalg.fill ins(%one : f64) outs(%for_x : !Vector) -> !Vector
  %start = linalg.fill ins(%zero : f64) outs(%for_y : !Vector) -> !Vector
  %r:2 = scf.for %k = %c0 to %rounds step %c1 iter_args(%y = %start, %best = %long)
      -> (!Vector, f64) {
    %before = func.call @rtclock() : () -> f64
    %next = func.call @spmv(%a, %x, %y) : (!Sparse, !Vector, !Vector) -> !Vector
    %after = func.call @rtclock() : () -> f64
    %took = arith.subf %after, %before : f64
    %least = arith.minimumf %best, %took : f64
    scf.yield %next, %least : !Vector, f64
  }
  %first = tensor.extract %r#0[%c0] : !Vector
  vector.print %first : f64
  vector.print %r#1 : f64
  return
}
"""
TURNS = 3


def piped(text, *command):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def in_mlir(lowered):
    library = Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"
    runner = "mlir-runner", "-O3", "-entry-point-result=void"
    return piped(lowered, *runner, f"-shared-libs={library / 'libmlir_c_runner_utils.so'}")


def in_rarefy(module):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        module.main()
    return printed.getvalue()


def main(paths):
    loops = piped(PROGRAM, "mlir-opt", "--sparse-reinterpret-map", "--sparsification")
    assert "linalg.generic {" not in loops
    lowered, module = piped(PROGRAM, "mlir-opt", "--sparsifier"), rf.mlir.load(loops)
    print("| Matrix | mlir-runner -O3 (ms) | rarefy (ms) | Ratio |\n|---|---|---|---|")
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TENSOR0"] = str(Path(folder, "matrix.mtx"))
            rf.write(os.environ["TENSOR0"], rf.read(path, "csr", dtype=float))
            a = b = math.inf
            for _ in range(TURNS):
                (first, theirs), (same, ours) = in_mlir(lowered).split(), in_rarefy(module).split()
                assert first == same
                a, b = min(a, float(theirs)), min(b, float(ours))
        name = Path(path).name.partition(".")[0]
        print(f"| {name} | {a * 1e3:.3f} | {b * 1e3:.3f} | {b / a:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
