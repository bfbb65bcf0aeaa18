// Channels last, with a stride.

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[0.0, 0.0], [0.0, 1.0], [0.0, -3.0], [0.0, 0.0], [0.0, 0.0], [2.0, 0.0], [0.0, 0.0]],
    [[0.0, 0.0], [7.0, 0.0], [0.0, 0.0], [-4.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 4.0]]
  ]> : tensor<2x7x2xf64>
  %image = sparse_tensor.convert %image_dense : tensor<2x7x2xf64> to tensor<2x7x2xf64, #CSF>
  %window = arith.constant dense<[
    [[8.0, 4.0], [4.0, 7.0]],
    [[3.0, 6.0], [6.0, -2.0]],
    [[-4.0, -1.0], [-1.0, 7.0]]
  ]> : tensor<3x2x2xf64>
  %r_out = arith.constant dense<0.0> : tensor<2x3x2xf64>
  %r = linalg.conv_1d_nwc_wcf {strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}
    ins(%image, %window : tensor<2x7x2xf64, #CSF>, tensor<3x2x2xf64>)
    outs(%r_out : tensor<2x3x2xf64>) -> tensor<2x3x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %r_v = vector.transfer_read %r[%c0, %c0, %c0], %f64_0 : tensor<2x3x2xf64>, vector<2x3x2xf64>
  vector.print %r_v : vector<2x3x2xf64>
  return
}
