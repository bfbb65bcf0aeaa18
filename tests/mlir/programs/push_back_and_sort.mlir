// The buffer helpers of generated code.
// options: enable-runtime-library=false

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %i32_9 = arith.constant 9 : i32
  %i32_4 = arith.constant 4 : i32
  %b0 = memref.alloc(%c1) : memref<?xi32>
  %b1, %n1 = sparse_tensor.push_back %c0, %b0, %i32_9 : index, memref<?xi32>, i32
  %b2, %n2 = sparse_tensor.push_back %n1, %b1, %i32_4, %c2 : index, memref<?xi32>, i32, index
  sparse_tensor.sort insertion_sort_stable %n2, %b2 {perm_map = affine_map<(i) -> (i)>} : memref<?xi32>
  vector.print %n2 : index
  %i32_m1 = arith.constant -1 : i32
  %b2_v = vector.transfer_read %b2[%c0], %i32_m1 : memref<?xi32>, vector<3xi32>
  vector.print %b2_v : vector<3xi32>
  return
}
