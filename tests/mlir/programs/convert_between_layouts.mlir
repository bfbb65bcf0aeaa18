// A listed zero survives every conversion between sparse layouts.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @main() {
  %a = arith.constant sparse<[[2, 1], [0, 4], [3, 3]], [5.0, 0.0, -1.0]> : tensor<4x6xf64>
  %csr = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %csc = sparse_tensor.convert %csr : tensor<4x6xf64, #CSR> to tensor<?x?xf64, #CSC>
  %coo = sparse_tensor.convert %csr : tensor<4x6xf64, #CSR> to tensor<4x6xf64, #COO>
  sparse_tensor.print %csr : tensor<4x6xf64, #CSR>
  sparse_tensor.print %csc : tensor<?x?xf64, #CSC>
  sparse_tensor.print %coo : tensor<4x6xf64, #COO>
  %csr_full = sparse_tensor.convert %csr : tensor<4x6xf64, #CSR> to tensor<4x6xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %csr_full_v = vector.transfer_read %csr_full[%c0, %c0], %f64_0 : tensor<4x6xf64>, vector<4x6xf64>
  vector.print %csr_full_v : vector<4x6xf64>
  return
}
