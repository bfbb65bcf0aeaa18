// A product that reads through a collapse, and is expanded again.

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#COO3 = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed(nonunique), j : singleton(nonunique), k : singleton) }>

func.func @main() {
  %w = arith.constant dense<[[1.0, 2.0], [-1.0, 0.5], [0.0, 3.0]]> : tensor<3x2xf64>
  %a_dense = arith.constant dense<[
    [[2.0, 0.0, 5.0, 0.0], [-4.0, 0.0, 6.0, 8.0], [0.0, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.0, 1.0], [4.0, 0.0, 0.0, -4.0], [0.0, 0.0, 0.0, 0.0]]
  ]> : tensor<2x3x4xf64>
  %a = sparse_tensor.convert %a_dense : tensor<2x3x4xf64> to tensor<2x3x4xf64, #COO3>
  %m = tensor.collapse_shape %a [[0], [1, 2]] : tensor<2x3x4xf64, #COO3> into tensor<2x12xf64, #COO>
  %c_out = arith.constant dense<0.0> : tensor<3x12xf64>
  %c = linalg.matmul
    ins(%w, %m : tensor<3x2xf64>, tensor<2x12xf64, #COO>)
    outs(%c_out : tensor<3x12xf64>) -> tensor<3x12xf64>
  %e = tensor.expand_shape %c [[0], [1, 2]] output_shape [3, 3, 4] : tensor<3x12xf64> into tensor<3x3x4xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %e_v = vector.transfer_read %e[%c0, %c0, %c0], %f64_0 : tensor<3x3x4xf64>, vector<3x3x4xf64>
  vector.print %e_v : vector<3x3x4xf64>
  return
}
