// The sum of (a * b + c) * i. Where a meets only c, the case of c runs.
// oracle: coiterate_as_loop

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!V = tensor<8xindex, #SV>
!Space = !sparse_tensor.iter_space<#SV, lvls = 0>
!At = !sparse_tensor.iterator<#SV, lvls = 0>

func.func @main() {
  %zero = arith.constant 0 : index
  %da = arith.constant dense<[1, 2, 0, 3, 0, 0, 4, 0]> : tensor<8xindex>
  %db = arith.constant dense<[0, 10, 20, 30, 0, 0, 0, 40]> : tensor<8xindex>
  %dc = arith.constant dense<[0, 0, 0, 100, 0, 200, 300, 0]> : tensor<8xindex>
  %a = sparse_tensor.convert %da : tensor<8xindex> to !V
  %b = sparse_tensor.convert %db : tensor<8xindex> to !V
  %c = sparse_tensor.convert %dc : tensor<8xindex> to !V
  %sa = sparse_tensor.extract_iteration_space %a lvls = 0 : !V -> !Space
  %sb = sparse_tensor.extract_iteration_space %b lvls = 0 : !V -> !Space
  %sc = sparse_tensor.extract_iteration_space %c lvls = 0 : !V -> !Space
  %total = sparse_tensor.coiterate (%sa, %sb, %sc) at (%i) iter_args(%sum = %zero) : (!Space, !Space, !Space) -> index
  case %ia, %ib, %ic {
    %x = sparse_tensor.extract_value %a at %ia : !V, !At
    %y = sparse_tensor.extract_value %b at %ib : !V, !At
    %z = sparse_tensor.extract_value %c at %ic : !V, !At
    %p = arith.muli %x, %y : index
    %q = arith.addi %p, %z : index
    %w = arith.muli %q, %i : index
    %next = arith.addi %sum, %w : index
    sparse_tensor.yield %next : index
  }
  case %ia, %ib, _ {
    %x = sparse_tensor.extract_value %a at %ia : !V, !At
    %y = sparse_tensor.extract_value %b at %ib : !V, !At
    %p = arith.muli %x, %y : index
    %w = arith.muli %p, %i : index
    %next = arith.addi %sum, %w : index
    sparse_tensor.yield %next : index
  }
  case _, _, %ic {
    %z = sparse_tensor.extract_value %c at %ic : !V, !At
    %w = arith.muli %z, %i : index
    %next = arith.addi %sum, %w : index
    sparse_tensor.yield %next : index
  }
  vector.print %total : index
  return
}
