// COO row by row: once printing, which is interpreted, and once summing, which is compiled.
// oracle: iterate_as_loops

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton(soa)) }>
!A = tensor<4x4xindex, #COO>
!Rows = !sparse_tensor.iter_space<#COO, lvls = 0>
!Row = !sparse_tensor.iterator<#COO, lvls = 0>
!Entries = !sparse_tensor.iter_space<#COO, lvls = 1>
!Entry = !sparse_tensor.iterator<#COO, lvls = 1>

func.func @main() {
  %d = arith.constant dense<[[0, 1, 0, 2], [0, 0, 0, 0], [3, 4, 0, 5], [0, 0, 6, 0]]> : tensor<4x4xindex>
  %a = sparse_tensor.convert %d : tensor<4x4xindex> to !A
  %one = arith.constant 1 : index
  %zero = arith.constant 0 : index
  %rows = sparse_tensor.extract_iteration_space %a lvls = 0 : !A -> !sparse_tensor.iter_space<#COO, lvls = 0>
  %last = sparse_tensor.iterate %row in %rows at (%i) iter_args(%p = %zero) : !Rows -> index {
    vector.print %i : index
    %entries = sparse_tensor.extract_iteration_space %a at %row lvls = 1 : !A, !Row -> !Entries
    %seen = sparse_tensor.iterate %entry in %entries at (%j) iter_args(%q = %p) : !Entries -> index {
      %x = sparse_tensor.extract_value %a at %entry : !A, !Entry
      vector.print %j : index punctuation <comma>
      vector.print %x : index
      sparse_tensor.yield %x : index
    }
    sparse_tensor.yield %seen : index
  }
  vector.print %last : index
  %product = sparse_tensor.iterate %row in %rows iter_args(%p = %one) : !Rows -> index {
    %entries = sparse_tensor.extract_iteration_space %a at %row lvls = 1 : !A, !Row -> !Entries
    %sum = sparse_tensor.iterate %entry in %entries iter_args(%s = %zero) : !Entries -> index {
      %x = sparse_tensor.extract_value %a at %entry : !A, !Entry
      %t = arith.addi %s, %x : index
      sparse_tensor.yield %t : index
    }
    %q = arith.muli %p, %sum : index
    sparse_tensor.yield %q : index
  }
  vector.print %product : index
  return
}
