// A product whose maps are written out.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %c_out = arith.constant dense<0.0> : tensor<4x4xf64>
  %c = linalg.matmul indexing_maps = [
      affine_map<(i, j, k) -> (i, k)>,
      affine_map<(i, j, k) -> (j, k)>,
      affine_map<(i, j, k) -> (i, j)>]
    ins(%a, %b : tensor<4x6xf64, #CSR>, tensor<4x6xf64>)
    outs(%c_out : tensor<4x4xf64>) -> tensor<4x4xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %c_v = vector.transfer_read %c[%c0, %c0], %f64_0 : tensor<4x4xf64>, vector<4x4xf64>
  vector.print %c_v : vector<4x4xf64>
  return
}
