// Sums over windows.

#CSF4 = #sparse_tensor.encoding<{ map = (n, h, w, c) -> (n : compressed, h : compressed, w : compressed, c : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[[5.0], [0.0], [-1.0], [8.0]], [[-2.0], [0.0], [0.0], [0.0]], [[4.0], [0.0], [0.0], [0.0]], [[0.0], [1.0], [0.0], [0.0]]]
  ]> : tensor<1x4x4x1xf64>
  %image = sparse_tensor.convert %image_dense : tensor<1x4x4x1xf64> to tensor<1x4x4x1xf64, #CSF4>
  %window = arith.constant dense<[[8.0, 4.0], [4.0, 7.0]]> : tensor<2x2xf64>
  %r_out = tensor.empty() : tensor<1x3x3x1xf64, #CSF4>
  %r = linalg.pooling_nhwc_sum {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
    ins(%image, %window : tensor<1x4x4x1xf64, #CSF4>, tensor<2x2xf64>)
    outs(%r_out : tensor<1x3x3x1xf64, #CSF4>) -> tensor<1x3x3x1xf64, #CSF4>
  sparse_tensor.print %r : tensor<1x3x3x1xf64, #CSF4>
  return
}
