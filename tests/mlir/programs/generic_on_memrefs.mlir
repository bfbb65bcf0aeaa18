// A kernel that updates a buffer, keeping a dimension of size one.

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %f64_1 = arith.constant 1.0 : f64
  %in = bufferization.to_buffer %a : tensor<4x6xf64> to memref<4x6xf64>
  %sums = memref.alloc() : memref<4x1xf64>
  linalg.fill ins(%f64_1 : f64) outs(%sums : memref<4x1xf64>)
  linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, 0)>],
      iterator_types = ["parallel", "reduction"]}
    ins(%in : memref<4x6xf64>) outs(%sums : memref<4x1xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = arith.addf %acc, %x : f64
    linalg.yield %r : f64
  }
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %sums_v = vector.transfer_read %sums[%c0, %c0], %f64_0 : memref<4x1xf64>, vector<4x1xf64>
  vector.print %sums_v : vector<4x1xf64>
  return
}
