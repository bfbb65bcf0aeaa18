// Block rows times a dense matrix.

#BSR = #sparse_tensor.encoding<{ map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #BSR>
  %k = arith.constant dense<[
    [1.0, 0.0, 0.0],
    [0.0, 0.0, 2.0],
    [0.0, -3.0, 0.0],
    [2.0, 0.0, 0.0],
    [0.0, 0.0, 0.0],
    [0.0, 4.0, 0.5]
  ]> : tensor<6x3xf64>
  %c_out = arith.constant dense<0.0> : tensor<4x3xf64>
  %c = linalg.matmul
    ins(%a, %k : tensor<4x6xf64, #BSR>, tensor<6x3xf64>)
    outs(%c_out : tensor<4x3xf64>) -> tensor<4x3xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %c_v = vector.transfer_read %c[%c0, %c0], %f64_0 : tensor<4x3xf64>, vector<4x3xf64>
  vector.print %c_v : vector<4x3xf64>
  return
}
