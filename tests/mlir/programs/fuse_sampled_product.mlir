// A dense product that is needed only at the entries of a sparse matrix.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#sample = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

func.func @main() {
  %s_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %s = sparse_tensor.convert %s_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %u = arith.constant dense<[
    [6.0, -1.0, -3.0],
    [-1.0, 1.0, 6.0],
    [1.0, -3.0, 0.0],
    [3.0, 6.0, 5.0]
  ]> : tensor<4x3xf64>
  %v = arith.constant dense<[
    [6.0, -3.0, -2.0, -1.0, -2.0, 6.0],
    [7.0, 3.0, -4.0, -3.0, 0.0, 1.0],
    [4.0, 2.0, -1.0, -2.0, 4.0, 5.0]
  ]> : tensor<3x6xf64>
  %uv_out = arith.constant dense<0.0> : tensor<4x6xf64>
  %uv = linalg.matmul
    ins(%u, %v : tensor<4x3xf64>, tensor<3x6xf64>)
    outs(%uv_out : tensor<4x6xf64>) -> tensor<4x6xf64>
  %sample_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %sample = linalg.generic #sample
    ins(%uv, %s : tensor<4x6xf64>, tensor<4x6xf64, #CSR>)
    outs(%sample_out : tensor<4x6xf64, #CSR>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %r = arith.mulf %x, %y : f64
    linalg.yield %r : f64
  } -> tensor<4x6xf64, #CSR>
  sparse_tensor.print %sample : tensor<4x6xf64, #CSR>
  return
}
