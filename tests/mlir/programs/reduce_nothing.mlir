// A reduction over no entries is its identity.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#none = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %f64_5 = arith.constant 5.0 : f64
  %none_out = arith.constant dense<0.0> : tensor<f64>
  %none = linalg.generic #none
    ins(%u : tensor<8xf64, #SV>)
    outs(%none_out : tensor<f64>) {
  ^bb0(%x: f64, %acc: f64):
    %n = sparse_tensor.unary %x : f64 to f64
      present = {}
      absent = {}
    %r = sparse_tensor.reduce %n, %acc, %f64_5 : f64 {
    ^bb0(%p: f64, %q: f64):
      %w = arith.addf %p, %q : f64
      sparse_tensor.yield %w : f64
    }
    linalg.yield %r : f64
  } -> tensor<f64>
  %none_v = tensor.extract %none[] : tensor<f64>
  vector.print %none_v : f64
  return
}
