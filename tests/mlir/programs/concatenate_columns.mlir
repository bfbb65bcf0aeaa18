// Three parts, one of which stores zeros.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#Rows = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : dense) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #Rows>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSC>
  %s = sparse_tensor.concatenate %a, %b, %a {dimension = 1 : index}
    : tensor<4x6xf64, #Rows>, tensor<4x6xf64, #CSC>, tensor<4x6xf64, #Rows> to tensor<?x?xf64, #CSR>
  sparse_tensor.print %s : tensor<?x?xf64, #CSR>
  return
}
