// A row gathered in a workspace.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %f64_2_5 = arith.constant 2.5 : f64
  %yes = arith.constant true
  %start = tensor.empty() : tensor<4x6xf64, #CSR>
  %values, %filled, %added, %count = sparse_tensor.expand %start
    : tensor<4x6xf64, #CSR> to memref<?xf64>, memref<?xi1>, memref<?xindex>
  memref.store %f64_2_5, %values[%c5] : memref<?xf64>
  memref.store %yes, %filled[%c5] : memref<?xi1>
  memref.store %c5, %added[%count] : memref<?xindex>
  memref.store %yes, %filled[%c1] : memref<?xi1>
  memref.store %c1, %added[%c1] : memref<?xindex>
  %row = sparse_tensor.compress %values, %filled, %added, %c2 into %start[%c2]
    : memref<?xf64>, memref<?xi1>, memref<?xindex>, tensor<4x6xf64, #CSR>
  %a = sparse_tensor.load %row hasInserts : tensor<4x6xf64, #CSR>
  sparse_tensor.print %a : tensor<4x6xf64, #CSR>
  return
}
