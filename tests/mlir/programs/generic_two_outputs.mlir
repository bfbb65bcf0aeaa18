// Two reductions in one operation.
// oracle: dense

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %low = arith.constant dense<99.0> : tensor<4xf64>
  %high = arith.constant dense<-99.0> : tensor<4xf64>
  %lo, %hi = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
    ins(%a : tensor<4x6xf64, #CSR>) outs(%low, %high : tensor<4xf64>, tensor<4xf64>) {
  ^bb0(%x: f64, %l: f64, %h: f64):
    %below = arith.cmpf olt, %x, %l : f64
    %min = arith.select %below, %x, %l : f64
    %max = arith.maxnumf %h, %x : f64
    linalg.yield %min, %max : f64, f64
  } -> (tensor<4xf64>, tensor<4xf64>)
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %lo_v = vector.transfer_read %lo[%c0], %f64_0 : tensor<4xf64>, vector<4xf64>
  vector.print %lo_v : vector<4xf64>
  %hi_v = vector.transfer_read %hi[%c0], %f64_0 : tensor<4xf64>, vector<4xf64>
  vector.print %hi_v : vector<4xf64>
  return
}
