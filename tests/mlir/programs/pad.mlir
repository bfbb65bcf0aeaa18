// Padding with zero and with another value.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #DCSR>
  %f64_0 = arith.constant 0.0 : f64
  %zeros = tensor.pad %a low[1, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %f64_0 : f64
  } : tensor<4x6xf64, #DCSR> to tensor<6x7xf64, #DCSR>
  %f64_9 = arith.constant 9.0 : f64
  %nines = tensor.pad %a_dense low[1, 0] high[1, 1] {
  ^bb0(%i: index, %j: index):
    tensor.yield %f64_9 : f64
  } : tensor<4x6xf64> to tensor<6x7xf64>
  %f = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf64>
  %c_out = arith.constant dense<0.0> : tensor<5x6xf64>
  %c = linalg.conv_2d
    ins(%zeros, %f : tensor<6x7xf64, #DCSR>, tensor<2x2xf64>)
    outs(%c_out : tensor<5x6xf64>) -> tensor<5x6xf64>
  %c0 = arith.constant 0 : index
  %c_v = vector.transfer_read %c[%c0, %c0], %f64_0 : tensor<5x6xf64>, vector<5x6xf64>
  vector.print %c_v : vector<5x6xf64>
  %nines_v = vector.transfer_read %nines[%c0, %c0], %f64_0 : tensor<6x7xf64>, vector<6x7xf64>
  vector.print %nines_v : vector<6x7xf64>
  return
}
