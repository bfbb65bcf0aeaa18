// The overlap, with each side kept as it is.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#least = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %v_dense = arith.constant dense<[3.0, 0.0, 0.0, 2.5, 0.0, -7.0, 2.0, 0.0]> : tensor<8xf64>
  %v = sparse_tensor.convert %v_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %least_out = tensor.empty() : tensor<8xf64, #SV>
  %least = linalg.generic #least
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%least_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %r = sparse_tensor.binary %x, %y : f64, f64 to f64
      overlap = {
      ^bb0(%p: f64, %q: f64):
        %w = arith.minimumf %p, %q : f64
        sparse_tensor.yield %w : f64
      }
      left = identity
      right = identity
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %least : tensor<8xf64, #SV>
  return
}
