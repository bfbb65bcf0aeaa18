// The short forms of linalg.generic.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %m_out = arith.constant dense<0.0> : tensor<4x6xf64>
  %m = linalg.map { arith.subf }
    ins(%a, %b : tensor<4x6xf64, #CSR>, tensor<4x6xf64, #CSR>)
    outs(%m_out : tensor<4x6xf64>)
  %s_out = arith.constant dense<0.0> : tensor<6xf64>
  %s = linalg.reduce
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%s_out : tensor<6xf64>) dimensions = [0]
    (%x: f64, %acc: f64) {
      %r = arith.addf %x, %acc : f64
      linalg.yield %r : f64
    }
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %m_v = vector.transfer_read %m[%c0, %c0], %f64_0 : tensor<4x6xf64>, vector<4x6xf64>
  vector.print %m_v : vector<4x6xf64>
  %s_v = vector.transfer_read %s[%c0], %f64_0 : tensor<6xf64>, vector<6xf64>
  vector.print %s_v : vector<6xf64>
  return
}
