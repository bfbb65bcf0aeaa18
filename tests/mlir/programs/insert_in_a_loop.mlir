// Entries inserted one by one, then loaded.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %start = tensor.empty() : tensor<4x6xf64, #DCSR>
  %filled = scf.for %i = %c0 to %c4 step %c1 iter_args(%t = %start) -> tensor<4x6xf64, #DCSR> {
    %j = arith.addi %i, %c1 : index
    %n = arith.index_cast %i : index to i32
    %v = arith.sitofp %n : i32 to f64
    %next = tensor.insert %v into %t[%i, %j] : tensor<4x6xf64, #DCSR>
    scf.yield %next : tensor<4x6xf64, #DCSR>
  }
  %a = sparse_tensor.load %filled hasInserts : tensor<4x6xf64, #DCSR>
  sparse_tensor.print %a : tensor<4x6xf64, #DCSR>
  return
}
