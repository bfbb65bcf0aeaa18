// A dense image and a sparse window.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %image = arith.constant dense<[
    [-1.0, 6.0, 1.0, 3.0, 2.0],
    [5.0, 0.0, -3.0, -1.0, 4.0],
    [4.0, 8.0, -1.0, 1.0, 8.0],
    [-3.0, 5.0, 8.0, 7.0, 4.0]
  ]> : tensor<4x5xf64>
  %window_dense = arith.constant dense<[[8.0, 4.0, 0.0], [7.0, 0.0, 0.0]]> : tensor<2x3xf64>
  %window = sparse_tensor.convert %window_dense : tensor<2x3xf64> to tensor<2x3xf64, #DCSR>
  %r_out = tensor.empty() : tensor<3x3xf64, #DCSR>
  %r = linalg.conv_2d
    ins(%image, %window : tensor<4x5xf64>, tensor<2x3xf64, #DCSR>)
    outs(%r_out : tensor<3x3xf64, #DCSR>) -> tensor<3x3xf64, #DCSR>
  sparse_tensor.print %r : tensor<3x3xf64, #DCSR>
  return
}
