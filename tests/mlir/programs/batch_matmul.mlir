// A sparse stack of matrices times a dense one.

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [[2.0, 0.0, 5.0, 0.0], [-4.0, 0.0, 6.0, 8.0], [0.0, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.0, 1.0], [4.0, 0.0, 0.0, -4.0], [0.0, 0.0, 0.0, 0.0]]
  ]> : tensor<2x3x4xf64>
  %a = sparse_tensor.convert %a_dense : tensor<2x3x4xf64> to tensor<2x3x4xf64, #CSF>
  %b = arith.constant dense<[
    [[5.0, 8.0], [7.0, 2.0], [8.0, 8.0], [8.0, -3.0]],
    [[1.0, 3.0], [-1.0, 0.0], [4.0, 6.0], [3.0, -2.0]]
  ]> : tensor<2x4x2xf64>
  %c_out = arith.constant dense<0.0> : tensor<2x3x2xf64>
  %c = linalg.batch_matmul
    ins(%a, %b : tensor<2x3x4xf64, #CSF>, tensor<2x4x2xf64>)
    outs(%c_out : tensor<2x3x2xf64>) -> tensor<2x3x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %c_v = vector.transfer_read %c[%c0, %c0, %c0], %f64_0 : tensor<2x3x2xf64>, vector<2x3x2xf64>
  vector.print %c_v : vector<2x3x2xf64>
  return
}
