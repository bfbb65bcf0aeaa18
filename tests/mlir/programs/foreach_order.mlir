// Entries come in storage order.

#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSC>
  sparse_tensor.foreach in %a : tensor<4x6xf64, #CSC> do {
  ^bb0(%i: index, %j: index, %v: f64):
    vector.print %i : index punctuation <comma>
    vector.print %j : index punctuation <comma>
    vector.print %v : f64
  }
  %d = arith.constant dense<[[1.0, 0.0], [0.0, 2.0]]> : tensor<2x2xf64>
  sparse_tensor.foreach in %d : tensor<2x2xf64> do {
  ^bb0(%i: index, %j: index, %v: f64):
    vector.print %i : index punctuation <comma>
    vector.print %j : index punctuation <comma>
    vector.print %v : f64
  }
  %s = arith.constant sparse<[[1, 0], [0, 1]], [7.0, 8.0]> : tensor<2x2xf64>
  sparse_tensor.foreach in %s : tensor<2x2xf64> do {
  ^bb0(%i: index, %j: index, %v: f64):
    vector.print %i : index punctuation <comma>
    vector.print %j : index punctuation <comma>
    vector.print %v : f64
  }
  return
}
