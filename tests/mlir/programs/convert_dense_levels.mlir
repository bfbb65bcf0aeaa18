// An encoding with only dense levels stores its zeros, and owns its values.

#ALL = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : dense) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#ONES = #sparse_tensor.encoding<{
  map = (i) -> (i : compressed),
  explicitVal = #complex.number<:f32 1.0, 0.0>, implicitVal = #complex.number<:f32 0.0, 0.0>
}>

func.func @main() {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9.0 : f64
  %d = arith.constant dense<[[1.0, 0.0, 0.0], [0.0, 2.0, 0.0]]> : tensor<2x3xf64>
  %all = sparse_tensor.convert %d : tensor<2x3xf64> to tensor<2x3xf64, #ALL>
  %values = sparse_tensor.values %all : tensor<2x3xf64, #ALL> to memref<?xf64>
  memref.store %nine, %values[%c1] : memref<?xf64>
  %a = sparse_tensor.convert %all : tensor<2x3xf64, #ALL> to tensor<2x3xf64, #CSC>
  sparse_tensor.print %a : tensor<2x3xf64, #CSC>
  return
}
