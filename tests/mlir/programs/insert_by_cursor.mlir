// The oldest insertions, which change their tensor and take coordinates from a memref.
// oracle: insert_by_subscripts

#CSR = #sparse_tensor.encoding<{ dimLevelType = ["dense", "compressed"] }>
!A = type tensor<4x4xf64, #CSR>

func @put(%t: !A, %at: memref<?xindex>, %x: f64) {
  sparse_tensor.lex_insert %t, %at, %x : !A, memref<?xindex>, f64
  return
}

func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %x = arith.constant 2.5 : f64
  %y = arith.constant 7.0 : f64
  %true = arith.constant true
  %t = sparse_tensor.init [%c4, %c4] : !A
  %at = memref.alloca(%c2) : memref<?xindex>
  memref.store %c0, %at[%c0] : memref<?xindex>
  memref.store %c1, %at[%c1] : memref<?xindex>
  call @put(%t, %at, %x) : (!A, memref<?xindex>, f64) -> ()
  %box = memref.alloca() : memref<f64>
  memref.store %y, %box[] : memref<f64>
  memref.store %c1, %at[%c0] : memref<?xindex>
  sparse_tensor.insert %t, %at, %box : !A, memref<?xindex>, memref<f64>
  scf.for %i = %c2 to %c4 step %c1 {
    memref.store %i, %at[%c0] : memref<?xindex>
    %values, %filled, %added, %count = sparse_tensor.expand %t : !A to memref<?xf64>, memref<?xi1>, memref<?xindex>, index
    memref.store %x, %values[%i] : memref<?xf64>
    memref.store %true, %filled[%i] : memref<?xi1>
    memref.store %i, %added[%count] : memref<?xindex>
    sparse_tensor.compress %t, %at, %values, %filled, %added, %c1 : !A, memref<?xindex>, memref<?xf64>, memref<?xi1>, memref<?xindex>, index
  }
  %u = sparse_tensor.load %t hasInserts : !A
  sparse_tensor.print %u : !A
  return
}
