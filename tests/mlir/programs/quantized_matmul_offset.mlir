// Bytes with zero points, summed in 32 bits.
// oracle: dense

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %a = arith.constant dense<[[-128, 5, 127], [9, 0, -1]]> : tensor<2x3xi8>
  %b_dense = arith.constant dense<[[0, 100], [0, 0], [-90, 0]]> : tensor<3x2xi8>
  %b = sparse_tensor.convert %b_dense : tensor<3x2xi8> to tensor<3x2xi8, #DCSR>
  %i32_2 = arith.constant 2 : i32
  %i32_3 = arith.constant 3 : i32
  %c_out = arith.constant dense<0> : tensor<2x2xi32>
  %c = linalg.quantized_matmul
    ins(%a, %b, %i32_2, %i32_3 : tensor<2x3xi8>, tensor<3x2xi8, #DCSR>, i32, i32)
    outs(%c_out : tensor<2x2xi32>) -> tensor<2x2xi32>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %c_v = vector.transfer_read %c[%c0, %c0], %i32_0 : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %c_v : vector<2x2xi32>
  return
}
