// What coiterate does, which MLIR lowers wrongly, on dense vectors.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %a = arith.constant dense<[1, 2, 0, 3, 0, 0, 4, 0]> : tensor<8xindex>
  %b = arith.constant dense<[0, 10, 20, 30, 0, 0, 0, 40]> : tensor<8xindex>
  %c = arith.constant dense<[0, 0, 0, 100, 0, 200, 300, 0]> : tensor<8xindex>
  %total = scf.for %i = %c0 to %c8 step %c1 iter_args(%sum = %c0) -> index {
    %x = tensor.extract %a[%i] : tensor<8xindex>
    %y = tensor.extract %b[%i] : tensor<8xindex>
    %z = tensor.extract %c[%i] : tensor<8xindex>
    %p = arith.muli %x, %y : index
    %q = arith.addi %p, %z : index
    %w = arith.muli %q, %i : index
    %next = arith.addi %sum, %w : index
    scf.yield %next : index
  }
  vector.print %total : index
  return
}
