// A convolution of bytes with zero points.
// oracle: dense

#CSF4 = #sparse_tensor.encoding<{ map = (n, h, w, c) -> (n : compressed, h : compressed, w : compressed, c : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[[6, 0], [0, 0], [0, 0]], [[0, 3], [0, 0], [0, 1]], [[0, 2], [-1, 0], [0, 0]]]
  ]> : tensor<1x3x3x2xi8>
  %image = sparse_tensor.convert %image_dense : tensor<1x3x3x2xi8> to tensor<1x3x3x2xi8, #CSF4>
  %window = arith.constant dense<[[[[5], [8]], [[7], [2]]], [[[8], [8]], [[8], [-3]]]]> : tensor<2x2x2x1xi8>
  %i32_2 = arith.constant 2 : i32
  %i32_m1 = arith.constant -1 : i32
  %r_out = arith.constant dense<0> : tensor<1x2x2x1xi32>
  %r = linalg.conv_2d_nhwc_hwcf_q {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%image, %window, %i32_2, %i32_m1 : tensor<1x3x3x2xi8, #CSF4>, tensor<2x2x2x1xi8>, i32, i32)
    outs(%r_out : tensor<1x2x2x1xi32>) -> tensor<1x2x2x1xi32>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %r_v = vector.transfer_read %r[%c0, %c0, %c0, %c0], %i32_0 : tensor<1x2x2x1xi32>, vector<1x2x2x1xi32>
  vector.print %r_v : vector<1x2x2x1xi32>
  return
}
