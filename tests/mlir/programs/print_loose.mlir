// A pair of positions for each row.

#Loose = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : loose_compressed) }>

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %loose = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #Loose>
  sparse_tensor.print %loose : tensor<4x6xf64, #Loose>
  return
}
