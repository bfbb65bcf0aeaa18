// Three operands and two reduced loops.

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

#mttkrp = {
  indexing_maps = [
    affine_map<(i, j, k, l) -> (i, k, l)>,
    affine_map<(i, j, k, l) -> (k, j)>,
    affine_map<(i, j, k, l) -> (l, j)>,
    affine_map<(i, j, k, l) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel", "reduction", "reduction"]
}

func.func @main() {
  %t_dense = arith.constant dense<[
    [[2.0, 0.0, 5.0, 0.0], [-4.0, 0.0, 6.0, 8.0], [0.0, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.0, 1.0], [4.0, 0.0, 0.0, -4.0], [0.0, 0.0, 0.0, 0.0]]
  ]> : tensor<2x3x4xf64>
  %t = sparse_tensor.convert %t_dense : tensor<2x3x4xf64> to tensor<2x3x4xf64, #CSF>
  %b = arith.constant dense<[[4.0, 6.0], [-4.0, 6.0], [2.0, 2.0]]> : tensor<3x2xf64>
  %c = arith.constant dense<[[1.0, 2.0], [2.0, 0.0], [8.0, 0.0], [4.0, 0.0]]> : tensor<4x2xf64>
  %mttkrp_out = arith.constant dense<0.0> : tensor<2x2xf64>
  %mttkrp = linalg.generic #mttkrp
    ins(%t, %b, %c : tensor<2x3x4xf64, #CSF>, tensor<3x2xf64>, tensor<4x2xf64>)
    outs(%mttkrp_out : tensor<2x2xf64>) {
  ^bb0(%x: f64, %y: f64, %z: f64, %acc: f64):
    %p = arith.mulf %x, %y : f64
    %q = arith.mulf %z, %p : f64
    %r = arith.addf %acc, %q : f64
    linalg.yield %r : f64
  } -> tensor<2x2xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %mttkrp_v = vector.transfer_read %mttkrp[%c0, %c0], %f64_0 : tensor<2x2xf64>, vector<2x2xf64>
  vector.print %mttkrp_v : vector<2x2xf64>
  return
}
