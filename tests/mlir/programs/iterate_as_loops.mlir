// What iterate_levels does, which MLIR cannot lower, as loops over the buffers of DCSR.
// options: enable-runtime-library=false

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
!A = tensor<4x4xindex, #DCSR>
!List = memref<?xindex>

func.func @main() {
  %d = arith.constant dense<[[0, 1, 0, 2], [0, 0, 0, 0], [3, 4, 0, 5], [0, 0, 6, 0]]> : tensor<4x4xindex>
  %a = sparse_tensor.convert %d : tensor<4x4xindex> to !A
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = sparse_tensor.coordinates %a {level = 0 : index} : !A to !List
  %starts = sparse_tensor.positions %a {level = 1 : index} : !A to !List
  %columns = sparse_tensor.coordinates %a {level = 1 : index} : !A to !List
  %values = sparse_tensor.values %a : !A to !List
  %count = memref.dim %rows, %c0 : !List
  %r:2 = scf.for %row = %c0 to %count step %c1 iter_args(%last = %c0, %product = %c1) -> (index, index) {
    %i = memref.load %rows[%row] : !List
    vector.print %i : index
    %next = arith.addi %row, %c1 : index
    %start = memref.load %starts[%row] : !List
    %stop = memref.load %starts[%next] : !List
    %s:2 = scf.for %p = %start to %stop step %c1 iter_args(%seen = %last, %sum = %c0) -> (index, index) {
      %j = memref.load %columns[%p] : !List
      %x = memref.load %values[%p] : !List
      vector.print %j : index punctuation <comma>
      vector.print %x : index
      %t = arith.addi %sum, %x : index
      scf.yield %x, %t : index, index
    }
    %q = arith.muli %product, %s#1 : index
    scf.yield %s#0, %q : index, index
  }
  vector.print %r#0 : index
  vector.print %r#1 : index
  return
}
