// Vectors written to memory, changed and read back.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %i32_3 = arith.constant 3 : i32
  %threes = vector.broadcast %i32_3 : i32 to vector<2x2xi32>
  %nine = arith.muli %i32_3, %i32_3 : i32
  %square = vector.insert %nine, %threes[0, 1] : i32 into vector<2x2xi32>
  %flat = vector.shape_cast %square : vector<2x2xi32> to vector<4xi32>
  %zeros = arith.constant dense<0> : tensor<2x5xi32>
  %t = vector.transfer_write %flat, %zeros[%c1, %c1] : vector<4xi32>, tensor<2x5xi32>
  %m = memref.alloca() : memref<4xi32>
  vector.store %flat, %m[%c0] : memref<4xi32>, vector<4xi32>
  %pair = vector.load %m[%c1] : memref<4xi32>, vector<2xi32>
  %i32_0 = arith.constant 0 : i32
  %t_v = vector.transfer_read %t[%c0, %c0], %i32_0 : tensor<2x5xi32>, vector<2x5xi32>
  vector.print %t_v : vector<2x5xi32>
  vector.print %pair : vector<2xi32>
  return
}
