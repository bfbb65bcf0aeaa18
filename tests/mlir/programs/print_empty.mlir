// Tensors with no entries.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @main() {
  %csr_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %csr = sparse_tensor.load %csr_out hasInserts : tensor<4x6xf64, #CSR>
  sparse_tensor.print %csr : tensor<4x6xf64, #CSR>
  %dcsr_out = tensor.empty() : tensor<4x6xf64, #DCSR>
  %dcsr = sparse_tensor.load %dcsr_out hasInserts : tensor<4x6xf64, #DCSR>
  sparse_tensor.print %dcsr : tensor<4x6xf64, #DCSR>
  %coo_out = tensor.empty() : tensor<4x6xf64, #COO>
  %coo = sparse_tensor.load %coo_out hasInserts : tensor<4x6xf64, #COO>
  sparse_tensor.print %coo : tensor<4x6xf64, #COO>
  return
}
