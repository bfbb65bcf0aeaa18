// Only the entries change.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#shift = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %f64_2_5 = arith.constant 2.5 : f64
  %shift_out = tensor.empty() : tensor<8xf64, #SV>
  %shift = linalg.generic #shift
    ins(%u : tensor<8xf64, #SV>)
    outs(%shift_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.unary %x : f64 to f64
      present = {
      ^bb0(%p: f64):
        %w = arith.addf %p, %f64_2_5 : f64
        sparse_tensor.yield %w : f64
      }
      absent = {}
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %shift : tensor<8xf64, #SV>
  return
}
