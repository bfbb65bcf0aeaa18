// The entries of insert_by_cursor, as they are inserted today.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!A = tensor<4x4xf64, #CSR>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %x = arith.constant 2.5 : f64
  %y = arith.constant 7.0 : f64
  %t0 = tensor.empty() : !A
  %t1 = tensor.insert %x into %t0[%c0, %c1] : !A
  %t2 = tensor.insert %y into %t1[%c1, %c1] : !A
  %t3 = scf.for %i = %c2 to %c4 step %c1 iter_args(%t = %t2) -> !A {
    %next = tensor.insert %x into %t[%i, %i] : !A
    scf.yield %next : !A
  }
  %u = sparse_tensor.load %t3 hasInserts : !A
  sparse_tensor.print %u : !A
  return
}
