// A product that is computed only where the output already has entries, and added to them.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!S = tensor<3x3xf64, #CSR>
!D = tensor<3x3xf64>
#product = {
  indexing_maps = [
    affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main() {
  %zero = arith.constant 0.0 : f64
  %d = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]> : !D
  %listed = arith.constant sparse<[[0, 1], [2, 0], [2, 2]], [0.5, 0.0, 1000.0]> : !D
  %mask = sparse_tensor.convert %listed : !D to !S
  %r = linalg.generic #product ins(%d, %d : !D, !D) outs(%mask : !S) {
  ^bb0(%a: f64, %b: f64, %old: f64):
    %term = sparse_tensor.unary %old : f64 to f64
      present = {
      ^bb0(%unused: f64):
        %both = arith.mulf %a, %b : f64
        sparse_tensor.yield %both : f64
      }
      absent = {}
    %new = sparse_tensor.reduce %old, %term, %zero : f64 {
    ^bb0(%x: f64, %y: f64):
      %sum = arith.addf %x, %y : f64
      sparse_tensor.yield %sum : f64
    }
    linalg.yield %new : f64
  } -> !S
  sparse_tensor.print %r : !S
  return
}
