// Entries kept by value, and by place.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#large = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

#upper = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %f64_1 = arith.constant 1.0 : f64
  %large_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %large = linalg.generic #large
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%large_out : tensor<4x6xf64, #CSR>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.select %x : f64 {
    ^bb0(%p: f64):
      %w = arith.cmpf ogt, %p, %f64_1 : f64
      sparse_tensor.yield %w : i1
    }
    linalg.yield %r : f64
  } -> tensor<4x6xf64, #CSR>
  %upper_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %upper = linalg.generic #upper
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%upper_out : tensor<4x6xf64, #CSR>) {
  ^bb0(%x: f64, %acc: f64):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %r = sparse_tensor.select %x : f64 {
    ^bb0(%p: f64):
      %w = arith.cmpi ugt, %j, %i : index
      sparse_tensor.yield %w : i1
    }
    linalg.yield %r : f64
  } -> tensor<4x6xf64, #CSR>
  sparse_tensor.print %large : tensor<4x6xf64, #CSR>
  sparse_tensor.print %upper : tensor<4x6xf64, #CSR>
  return
}
