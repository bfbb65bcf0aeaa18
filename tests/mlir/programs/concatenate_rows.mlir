// Sparse and dense parts, with sparse and dense results.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %s = sparse_tensor.concatenate %a, %b {dimension = 0 : index}
    : tensor<4x6xf64, #CSR>, tensor<4x6xf64> to tensor<8x6xf64, #DCSR>
  sparse_tensor.print %s : tensor<8x6xf64, #DCSR>
  %d = sparse_tensor.concatenate %a, %b {dimension = 0 : index}
    : tensor<4x6xf64, #CSR>, tensor<4x6xf64> to tensor<8x6xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %d_v = vector.transfer_read %d[%c0, %c0], %f64_0 : tensor<8x6xf64>, vector<8x6xf64>
  vector.print %d_v : vector<8x6xf64>
  return
}
