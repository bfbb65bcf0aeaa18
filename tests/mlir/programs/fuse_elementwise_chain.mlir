// A sum that is squared and reduced.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#norms = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i)>
  ],
  iterator_types = ["parallel", "reduction"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %s_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %s = linalg.add
    ins(%a, %b : tensor<4x6xf64, #CSR>, tensor<4x6xf64, #CSR>)
    outs(%s_out : tensor<4x6xf64, #CSR>) -> tensor<4x6xf64, #CSR>
  %norms_out = arith.constant dense<0.0> : tensor<4xf64>
  %norms = linalg.generic #norms
    ins(%s : tensor<4x6xf64, #CSR>)
    outs(%norms_out : tensor<4xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %p = arith.mulf %x, %x : f64
    %r = arith.addf %acc, %p : f64
    linalg.yield %r : f64
  } -> tensor<4xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %norms_v = vector.transfer_read %norms[%c0], %f64_0 : tensor<4xf64>, vector<4xf64>
  vector.print %norms_v : vector<4xf64>
  return
}
