// From dense operands alone, zeros are not stored.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#sum = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %b = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %sum_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %sum = linalg.generic #sum
    ins(%a, %b : tensor<4x6xf64>, tensor<4x6xf64>)
    outs(%sum_out : tensor<4x6xf64, #CSR>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %r = arith.addf %x, %y : f64
    linalg.yield %r : f64
  } -> tensor<4x6xf64, #CSR>
  sparse_tensor.print %sum : tensor<4x6xf64, #CSR>
  return
}
