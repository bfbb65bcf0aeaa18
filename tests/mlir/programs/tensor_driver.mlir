// Dense tensors are values: an insertion leaves the original alone.

func.func @main() {
  %g = tensor.generate {
  ^bb0(%i: index, %j: index):
    %p = arith.muli %i, %j : index
    %n = arith.index_cast %p : index to i32
    tensor.yield %n : i32
  } : tensor<3x4xi32>
  %i32_m5 = arith.constant -5 : i32
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %h = tensor.insert %i32_m5 into %g[%c1, %c2] : tensor<3x4xi32>
  %row = tensor.extract_slice %h[1, 0] [1, 2] [1, 2] : tensor<3x4xi32> to tensor<2xi32>
  %pair = tensor.from_elements %i32_m5, %i32_m5 : tensor<2xi32>
  %k = tensor.insert_slice %pair into %g[0, 3] [2, 1] [2, 1] : tensor<2xi32> into tensor<3x4xi32>
  %e = tensor.extract %h[%c2, %c2] : tensor<3x4xi32>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %g_v = vector.transfer_read %g[%c0, %c0], %i32_0 : tensor<3x4xi32>, vector<3x4xi32>
  vector.print %g_v : vector<3x4xi32>
  %h_v = vector.transfer_read %h[%c0, %c0], %i32_0 : tensor<3x4xi32>, vector<3x4xi32>
  vector.print %h_v : vector<3x4xi32>
  %row_v = vector.transfer_read %row[%c0], %i32_0 : tensor<2xi32>, vector<2xi32>
  vector.print %row_v : vector<2xi32>
  %k_v = vector.transfer_read %k[%c0, %c0], %i32_0 : tensor<3x4xi32>, vector<3x4xi32>
  vector.print %k_v : vector<3x4xi32>
  vector.print %e : i32
  return
}
