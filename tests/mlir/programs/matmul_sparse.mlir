// Sparse times sparse, where one sum cancels and is stored all the same.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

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
  %c_out = tensor.empty() : tensor<4x3xf64, #CSR>
  %c = linalg.matmul
    ins(%a, %k : tensor<4x6xf64, #CSR>, tensor<6x3xf64, #CSR>)
    outs(%c_out : tensor<4x3xf64, #CSR>) -> tensor<4x3xf64, #CSR>
  %d_out = arith.constant dense<10.0> : tensor<4x3xf64>
  %d = linalg.matmul
    ins(%a, %k : tensor<4x6xf64, #CSR>, tensor<6x3xf64, #CSR>)
    outs(%d_out : tensor<4x3xf64>) -> tensor<4x3xf64>
  sparse_tensor.print %c : tensor<4x3xf64, #CSR>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %d_v = vector.transfer_read %d[%c0, %c0], %f64_0 : tensor<4x3xf64>, vector<4x3xf64>
  vector.print %d_v : vector<4x3xf64>
  return
}
