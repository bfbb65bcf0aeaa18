// A custom reduction skips the gaps.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

#rows = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i)>
  ],
  iterator_types = ["parallel", "reduction"]
}

#full = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i)>
  ],
  iterator_types = ["parallel", "reduction"]
}

#all = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> ()>
  ],
  iterator_types = ["reduction", "reduction"]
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
  %rows_out = tensor.empty() : tensor<4xf64, #SV>
  %rows = linalg.generic #rows
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%rows_out : tensor<4xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.reduce %x, %acc, %f64_1 : f64 {
    ^bb0(%p: f64, %q: f64):
      %w = arith.mulf %p, %q : f64
      sparse_tensor.yield %w : f64
    }
    linalg.yield %r : f64
  } -> tensor<4xf64, #SV>
  %full_out = arith.constant dense<1.0> : tensor<4xf64>
  %full = linalg.generic #full
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%full_out : tensor<4xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.reduce %x, %acc, %f64_1 : f64 {
    ^bb0(%p: f64, %q: f64):
      %w = arith.mulf %p, %q : f64
      sparse_tensor.yield %w : f64
    }
    linalg.yield %r : f64
  } -> tensor<4xf64>
  %all_out = arith.constant dense<1.0> : tensor<f64>
  %all = linalg.generic #all
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%all_out : tensor<f64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.reduce %x, %acc, %f64_1 : f64 {
    ^bb0(%p: f64, %q: f64):
      %w = arith.mulf %p, %q : f64
      sparse_tensor.yield %w : f64
    }
    linalg.yield %r : f64
  } -> tensor<f64>
  sparse_tensor.print %rows : tensor<4xf64, #SV>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %full_v = vector.transfer_read %full[%c0], %f64_0 : tensor<4xf64>, vector<4xf64>
  vector.print %full_v : vector<4xf64>
  %all_v = tensor.extract %all[] : tensor<f64>
  vector.print %all_v : f64
  return
}
