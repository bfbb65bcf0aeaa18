// The sign of a power follows the integer, even where a float could not hold it.

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %x = arith.constant dense<[1.5, -2.0, -2.0, 0.0, -0.0, -1.0]> : tensor<6xf32>
  %n = arith.constant dense<[2, 3, -2, 0, -1, 16777217]> : tensor<6xi32>
  %y = linalg.map ins(%x, %n : tensor<6xf32>, tensor<6xi32>) outs(%x : tensor<6xf32>) (%a: f32, %b: i32, %old: f32) {
    %power = math.fpowi %a, %b : f32, i32
    linalg.yield %power : f32
  }
  %v = vector.transfer_read %y[%c0], %pad : tensor<6xf32>, vector<6xf32>
  vector.print %v : vector<6xf32>
  %half = arith.constant -0.5 : f64
  %three = arith.constant 3 : i32
  %p = math.fpowi %half, %three : f64, i32
  vector.print %p : f64
  return
}
