// Sparse tensors collapsed, expanded and reshaped.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #DCSR>
  %flat = tensor.collapse_shape %a [[0, 1]] : tensor<4x6xf64, #DCSR> into tensor<24xf64, #SV>
  sparse_tensor.print %flat : tensor<24xf64, #SV>
  %cube = tensor.expand_shape %a [[0], [1, 2]] output_shape [4, 2, 3]
    : tensor<4x6xf64, #DCSR> into tensor<4x2x3xf64, #CSF>
  sparse_tensor.print %cube : tensor<4x2x3xf64, #CSF>
  %sides = arith.constant dense<[3, 8]> : tensor<2xindex>
  %wide = tensor.reshape %a(%sides) : (tensor<4x6xf64, #DCSR>, tensor<2xindex>) -> tensor<3x8xf64, #DCSR>
  sparse_tensor.print %wide : tensor<3x8xf64, #DCSR>
  return
}
