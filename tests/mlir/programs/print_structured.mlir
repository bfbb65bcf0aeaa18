// Two of every four.

#NV = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]), crdWidth = 8 }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [1.0, 0.0, 0.0, 2.0, 0.0, 3.0, 4.0, 0.0],
    [0.0, 0.0, 5.0, 6.0, 7.0, 8.0, 0.0, 0.0]
  ]> : tensor<2x8xf64>
  %a = sparse_tensor.convert %a_dense : tensor<2x8xf64> to tensor<2x8xf64, #NV>
  sparse_tensor.print %a : tensor<2x8xf64, #NV>
  %a_full = sparse_tensor.convert %a : tensor<2x8xf64, #NV> to tensor<2x8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %a_full_v = vector.transfer_read %a_full[%c0, %c0], %f64_0 : tensor<2x8xf64>, vector<2x8xf64>
  vector.print %a_full_v : vector<2x8xf64>
  return
}
