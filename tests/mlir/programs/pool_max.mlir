// Gaps count as zeros in a maximum.
// oracle: dense

#CSF4 = #sparse_tensor.encoding<{ map = (n, h, w, c) -> (n : compressed, h : compressed, w : compressed, c : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[[5.0, 0.0], [-1.0, 8.0], [0.0, 0.0], [4.0, 6.0]], [[4.0, 7.0], [-4.0, 1.0], [3.0, 1.0], [1.0, 0.0]], [[-4.0, -3.0], [3.0, 2.0], [8.0, -1.0], [0.0, -1.0]], [[0.0, -2.0], [0.0, -2.0], [7.0, 6.0], [6.0, 1.0]]]
  ]> : tensor<1x4x4x2xf64>
  %image = sparse_tensor.convert %image_dense : tensor<1x4x4x2xf64> to tensor<1x4x4x2xf64, #CSF4>
  %window = arith.constant dense<[[8.0, 4.0], [4.0, 7.0]]> : tensor<2x2xf64>
  %r_out = arith.constant dense<-99.0> : tensor<1x2x2x2xf64>
  %r = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%image, %window : tensor<1x4x4x2xf64, #CSF4>, tensor<2x2xf64>)
    outs(%r_out : tensor<1x2x2x2xf64>) -> tensor<1x2x2x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %r_v = vector.transfer_read %r[%c0, %c0, %c0, %c0], %f64_0 : tensor<1x2x2x2xf64>, vector<1x2x2x2xf64>
  vector.print %r_v : vector<1x2x2x2xf64>
  return
}
