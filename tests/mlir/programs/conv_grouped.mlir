// Channels in groups.
// oracle: dense

#CSF5 = #sparse_tensor.encoding<{ map = (n, d, h, w, c) -> (n : compressed, d : compressed, h : compressed, w : compressed, c : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[[[3.0, -1.0, 0.0], [0.0, 0.0, 0.0], [-2.0, 0.0, 0.0]], [[0.0, 0.0, -2.0], [0.0, 0.0, 0.0], [-3.0, -2.0, 0.0]]], [[[0.0, 0.0, 6.0], [0.0, 0.0, 3.0], [2.0, 0.0, 0.0]], [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0], [2.0, 5.0, 0.0]]]]
  ]> : tensor<1x2x2x3x3xf64>
  %image = sparse_tensor.convert %image_dense : tensor<1x2x2x3x3xf64> to tensor<1x2x2x3x3xf64, #CSF5>
  %window = arith.constant dense<[
    [[[[8.0, 4.0], [4.0, 7.0]], [[3.0, 6.0], [6.0, -2.0]]]],
    [[[[-4.0, -1.0], [-1.0, 7.0]], [[7.0, -4.0], [2.0, 6.0]]]]
  ]> : tensor<2x1x2x2x2xf64>
  %r_out = arith.constant dense<0.0> : tensor<1x2x1x2x2xf64>
  %r = linalg.conv_2d_ngchw_gfchw {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%image, %window : tensor<1x2x2x3x3xf64, #CSF5>, tensor<2x1x2x2x2xf64>)
    outs(%r_out : tensor<1x2x1x2x2xf64>) -> tensor<1x2x1x2x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %r_v = vector.transfer_read %r[%c0, %c0, %c0, %c0, %c0], %f64_0 : tensor<1x2x1x2x2xf64>, vector<1x2x1x2x2xf64>
  vector.print %r_v : vector<1x2x1x2x2xf64>
  return
}
