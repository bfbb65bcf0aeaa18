// A sparse image and a sparse window.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[
    [0.0, 0.0, 0.0, 0.0, 0.0, -1.0],
    [7.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 7.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<5x6xf64>
  %image = sparse_tensor.convert %image_dense : tensor<5x6xf64> to tensor<5x6xf64, #DCSR>
  %window_dense = arith.constant dense<[[8.0, 4.0, 0.0], [7.0, 0.0, 0.0]]> : tensor<2x3xf64>
  %window = sparse_tensor.convert %window_dense : tensor<2x3xf64> to tensor<2x3xf64, #DCSR>
  %r_out = arith.constant dense<0.0> : tensor<4x4xf64>
  %r = linalg.conv_2d
    ins(%image, %window : tensor<5x6xf64, #DCSR>, tensor<2x3xf64, #DCSR>)
    outs(%r_out : tensor<4x4xf64>) -> tensor<4x4xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %r_v = vector.transfer_read %r[%c0, %c0], %f64_0 : tensor<4x4xf64>, vector<4x4xf64>
  vector.print %r_v : vector<4x4xf64>
  return
}
