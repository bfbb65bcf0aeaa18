// Rows plus columns, and a diagonal.
// oracle: dense

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#symmetric = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (j, i)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

#diagonal = {
  indexing_maps = [
    affine_map<(i) -> (i, i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [5.0, 0.0, -1.0, 8.0],
    [-2.0, 0.0, 0.0, 6.0],
    [4.0, 0.0, 0.0, 0.0],
    [0.0, 1.0, 1.0, 0.0]
  ]> : tensor<4x4xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x4xf64> to tensor<4x4xf64, #CSR>
  %symmetric_out = tensor.empty() : tensor<4x4xf64, #CSR>
  %symmetric = linalg.generic #symmetric
    ins(%a, %a : tensor<4x4xf64, #CSR>, tensor<4x4xf64, #CSR>)
    outs(%symmetric_out : tensor<4x4xf64, #CSR>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %r = arith.addf %x, %y : f64
    linalg.yield %r : f64
  } -> tensor<4x4xf64, #CSR>
  %diagonal_out = arith.constant dense<1.0> : tensor<4xf64>
  %diagonal = linalg.generic #diagonal
    ins(%a : tensor<4x4xf64, #CSR>)
    outs(%diagonal_out : tensor<4xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = arith.addf %x, %acc : f64
    linalg.yield %r : f64
  } -> tensor<4xf64>
  %symmetric_full = sparse_tensor.convert %symmetric : tensor<4x4xf64, #CSR> to tensor<4x4xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %symmetric_full_v = vector.transfer_read %symmetric_full[%c0, %c0], %f64_0 : tensor<4x4xf64>, vector<4x4xf64>
  vector.print %symmetric_full_v : vector<4x4xf64>
  %diagonal_v = vector.transfer_read %diagonal[%c0], %f64_0 : tensor<4xf64>, vector<4xf64>
  vector.print %diagonal_v : vector<4xf64>
  return
}
