// Single elements of a sparse matrix, and a concatenation.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %c2 = arith.constant 2 : index
  %stored = tensor.extract %a[%c2, %c2] : tensor<4x6xf64, #CSR>
  vector.print %stored : f64
  %c3 = arith.constant 3 : index
  %absent = tensor.extract %a[%c2, %c3] : tensor<4x6xf64, #CSR>
  vector.print %absent : f64
  %row = tensor.extract_slice %a[2, 1] [1, 3] [1, 2] : tensor<4x6xf64, #CSR> to tensor<3xf64, #SV>
  %row_full = sparse_tensor.convert %row : tensor<3xf64, #SV> to tensor<3xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %row_full_v = vector.transfer_read %row_full[%c0], %f64_0 : tensor<3xf64>, vector<3xf64>
  vector.print %row_full_v : vector<3xf64>
  return
}
