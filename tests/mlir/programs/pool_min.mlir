// Gaps count as zeros in a minimum.
// oracle: dense

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[5.0, 0.0], [0.0, 8.0], [-2.0, 0.0], [4.0, 6.0], [0.0, 7.0], [-4.0, 1.0]],
    [[3.0, 1.0], [1.0, 0.0], [-4.0, -3.0], [3.0, 2.0], [8.0, -1.0], [7.0, -1.0]]
  ]> : tensor<2x6x2xf64>
  %image = sparse_tensor.convert %image_dense : tensor<2x6x2xf64> to tensor<2x6x2xf64, #CSF>
  %window = arith.constant dense<[8.0, 4.0]> : tensor<2xf64>
  %r_out = arith.constant dense<99.0> : tensor<2x4x2xf64>
  %r = linalg.pooling_nwc_min {strides = dense<1> : tensor<1xi64>, dilations = dense<2> : tensor<1xi64>}
    ins(%image, %window : tensor<2x6x2xf64, #CSF>, tensor<2xf64>)
    outs(%r_out : tensor<2x4x2xf64>) -> tensor<2x4x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %r_v = vector.transfer_read %r[%c0, %c0, %c0], %f64_0 : tensor<2x4x2xf64>, vector<2x4x2xf64>
  vector.print %r_v : vector<2x4x2xf64>
  return
}
