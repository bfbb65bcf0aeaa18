// Dense levels store their zeros.

#Rows = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : dense) }>
#Full = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : dense) }>
#BSR = #sparse_tensor.encoding<{ map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense) }>

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %rows = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #Rows>
  sparse_tensor.print %rows : tensor<4x6xf64, #Rows>
  %full = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #Full>
  sparse_tensor.print %full : tensor<4x6xf64, #Full>
  %bsr = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #BSR>
  sparse_tensor.print %bsr : tensor<4x6xf64, #BSR>
  return
}
