// Conversion may change the element type.
// oracle: convert_by_kernel

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b = sparse_tensor.convert %a : tensor<4x6xf64, #CSR> to tensor<4x6xf32, #DCSR>
  %c = sparse_tensor.convert %a : tensor<4x6xf64, #CSR> to tensor<4x6xi32>
  sparse_tensor.print %b : tensor<4x6xf32, #DCSR>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %c_v = vector.transfer_read %c[%c0, %c0], %i32_0 : tensor<4x6xi32>, vector<4x6xi32>
  vector.print %c_v : vector<4x6xi32>
  return
}
