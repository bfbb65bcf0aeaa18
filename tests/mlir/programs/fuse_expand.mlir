// A vector read as a matrix.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %v = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf64>
  %m = tensor.expand_shape %u [[0, 1]] output_shape [2, 4] : tensor<8xf64, #SV> into tensor<2x4xf64, #DCSR>
  %c_out = arith.constant dense<0.0> : tensor<2xf64>
  %c = linalg.matvec
    ins(%m, %v : tensor<2x4xf64, #DCSR>, tensor<4xf64>)
    outs(%c_out : tensor<2xf64>) -> tensor<2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %c_v = vector.transfer_read %c[%c0], %f64_0 : tensor<2xf64>, vector<2xf64>
  vector.print %c_v : vector<2xf64>
  return
}
