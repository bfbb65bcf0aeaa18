// Compressed layouts as sparse_tensor.print shows them.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#DCSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : compressed, i : compressed) }>

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %csr = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  sparse_tensor.print %csr : tensor<4x6xf64, #CSR>
  %csc = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #CSC>
  sparse_tensor.print %csc : tensor<4x6xf64, #CSC>
  %dcsr = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #DCSR>
  sparse_tensor.print %dcsr : tensor<4x6xf64, #DCSR>
  %dcsc = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #DCSC>
  sparse_tensor.print %dcsc : tensor<4x6xf64, #DCSC>
  return
}
