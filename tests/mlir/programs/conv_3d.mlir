// Three spatial dimensions.

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [[8.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, -2.0], [-4.0, -1.0, 0.0, 7.0], [0.0, -4.0, 0.0, 6.0]],
    [[-3.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [2.0, 0.0, 3.0, 3.0]],
    [[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 8.0], [0.0, -2.0, 0.0, -2.0], [0.0, 3.0, 0.0, -4.0]]
  ]> : tensor<3x4x4xf64>
  %image = sparse_tensor.convert %image_dense : tensor<3x4x4xf64> to tensor<3x4x4xf64, #CSF>
  %window = arith.constant dense<[[[8.0, 4.0], [4.0, 7.0]], [[3.0, 6.0], [6.0, -2.0]]]> : tensor<2x2x2xf64>
  %r_out = tensor.empty() : tensor<2x3x3xf64, #CSF>
  %r = linalg.conv_3d
    ins(%image, %window : tensor<3x4x4xf64, #CSF>, tensor<2x2x2xf64>)
    outs(%r_out : tensor<2x3x3xf64, #CSF>) -> tensor<2x3x3xf64, #CSF>
  sparse_tensor.print %r : tensor<2x3x3xf64, #CSF>
  return
}
