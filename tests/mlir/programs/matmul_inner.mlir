// Rows times columns.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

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
  %k = sparse_tensor.convert %k_dense : tensor<6x3xf64> to tensor<6x3xf64, #CSC>
  %c_out = tensor.empty() : tensor<4x3xf64, #DCSR>
  %c = linalg.matmul
    ins(%a, %k : tensor<4x6xf64, #CSR>, tensor<6x3xf64, #CSC>)
    outs(%c_out : tensor<4x3xf64, #DCSR>) -> tensor<4x3xf64, #DCSR>
  sparse_tensor.print %c : tensor<4x3xf64, #DCSR>
  return
}
