// A sparse signal and a dense window.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

func.func @main() {
  %image_dense = arith.constant dense<[8.0, 0.0, 4.0, 0.0, 0.0, 0.0, 6.0, -2.0]> : tensor<8xf64>
  %image = sparse_tensor.convert %image_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %window = arith.constant dense<[8.0, 4.0, 4.0]> : tensor<3xf64>
  %r_out = tensor.empty() : tensor<6xf64, #SV>
  %r = linalg.conv_1d
    ins(%image, %window : tensor<8xf64, #SV>, tensor<3xf64>)
    outs(%r_out : tensor<6xf64, #SV>) -> tensor<6xf64, #SV>
  sparse_tensor.print %r : tensor<6xf64, #SV>
  return
}
