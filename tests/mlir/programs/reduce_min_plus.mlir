// Shortest paths of two steps.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#paths = {
  indexing_maps = [
    affine_map<(i, j, k) -> (i, k)>,
    affine_map<(i, j, k) -> (k, j)>,
    affine_map<(i, j, k) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel", "reduction"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %k_dense = arith.constant dense<[
    [1.0, 0.0, 0.0],
    [0.0, 0.0, 2.0],
    [0.0, -3.0, 0.0],
    [2.0, 0.0, 0.0],
    [0.0, 0.0, 0.0],
    [0.0, 4.0, 0.5]
  ]> : tensor<6x3xf64>
  %k = sparse_tensor.convert %k_dense : tensor<6x3xf64> to tensor<6x3xf64, #CSR>
  %far = arith.constant 0x7FF0000000000000 : f64
  %paths_out = tensor.empty() : tensor<4x3xf64, #CSR>
  %paths = linalg.generic #paths
    ins(%a, %k : tensor<4x6xf64, #CSR>, tensor<6x3xf64, #CSR>)
    outs(%paths_out : tensor<4x3xf64, #CSR>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %sum = sparse_tensor.binary %x, %y : f64, f64 to f64
      overlap = {
      ^bb0(%p: f64, %q: f64):
        %w = arith.addf %p, %q : f64
        sparse_tensor.yield %w : f64
      }
      left = {}
      right = {}
    %r = sparse_tensor.reduce %sum, %acc, %far : f64 {
    ^bb0(%p: f64, %q: f64):
      %less = arith.cmpf olt, %p, %q : f64
      %w = arith.select %less, %p, %q : f64
      sparse_tensor.yield %w : f64
    }
    linalg.yield %r : f64
  } -> tensor<4x3xf64, #CSR>
  sparse_tensor.print %paths : tensor<4x3xf64, #CSR>
  return
}
