// arith on whole tensors.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %v_dense = arith.constant dense<[3.0, 0.0, 0.0, 2.0, 0.0, 7.0, 2.0, 0.0]> : tensor<8xf64>
  %v = sparse_tensor.convert %v_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %s = arith.addf %u, %v : tensor<8xf64, #SV>
  %t = arith.mulf %s, %u : tensor<8xf64, #SV>
  %t_full = sparse_tensor.convert %t : tensor<8xf64, #SV> to tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %t_full_v = vector.transfer_read %t_full[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %t_full_v : vector<8xf64>
  return
}
