// Products with a sparse vector.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %v_dense = arith.constant dense<[3.0, 0.0, 0.0, 2.5, 0.0, -7.0, 2.0, 0.0]> : tensor<8xf64>
  %v = sparse_tensor.convert %v_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %w_dense = arith.constant dense<[2.0, 0.0, 0.0, 1.0]> : tensor<4xf64>
  %w = sparse_tensor.convert %w_dense : tensor<4xf64> to tensor<4xf64, #SV>
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %d_out = arith.constant dense<100.0> : tensor<f64>
  %d = linalg.dot
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%d_out : tensor<f64>) -> tensor<f64>
  %y_out = arith.constant dense<0.0> : tensor<6xf64>
  %y = linalg.vecmat
    ins(%w, %a : tensor<4xf64, #SV>, tensor<4x6xf64, #CSR>)
    outs(%y_out : tensor<6xf64>) -> tensor<6xf64>
  %d_v = tensor.extract %d[] : tensor<f64>
  vector.print %d_v : f64
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %y_v = vector.transfer_read %y[%c0], %f64_0 : tensor<6xf64>, vector<6xf64>
  vector.print %y_v : vector<6xf64>
  return
}
