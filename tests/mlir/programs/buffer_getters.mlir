// Positions, coordinates, values and counts.

#CSC32 = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed), posWidth = 32, crdWidth = 32 }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSC32>
  %pos = sparse_tensor.positions %a {level = 1 : index} : tensor<4x6xf64, #CSC32> to memref<?xi32>
  %c0 = arith.constant 0 : index
  %i32_m1 = arith.constant -1 : i32
  %pos_v = vector.transfer_read %pos[%c0], %i32_m1 : memref<?xi32>, vector<9xi32>
  vector.print %pos_v : vector<9xi32>
  %crd = sparse_tensor.coordinates %a {level = 1 : index} : tensor<4x6xf64, #CSC32> to memref<?xi32>
  %crd_v = vector.transfer_read %crd[%c0], %i32_m1 : memref<?xi32>, vector<9xi32>
  vector.print %crd_v : vector<9xi32>
  %val = sparse_tensor.values %a : tensor<4x6xf64, #CSC32> to memref<?xf64>
  %f64_m1 = arith.constant -1.0 : f64
  %val_v = vector.transfer_read %val[%c0], %f64_m1 : memref<?xf64>, vector<9xf64>
  vector.print %val_v : vector<9xf64>
  %n = sparse_tensor.number_of_entries %a : tensor<4x6xf64, #CSC32>
  %l = sparse_tensor.lvl %a, %c0 : tensor<4x6xf64, #CSC32>
  vector.print %n : index
  vector.print %l : index
  return
}
