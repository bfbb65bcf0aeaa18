// Half precision rounds after every operation.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#sum = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 0.1, 0.0, -2.7, 0.0, 0.0, 300.5, 1.0]> : tensor<8xbf16>
  %u = sparse_tensor.convert %u_dense : tensor<8xbf16> to tensor<8xbf16, #SV>
  %v_dense = arith.constant dense<[3.0, 0.0, 0.0, 2.6, 0.0, -7.0, 0.3, 0.0]> : tensor<8xbf16>
  %v = sparse_tensor.convert %v_dense : tensor<8xbf16> to tensor<8xbf16, #SV>
  %sum_out = tensor.empty() : tensor<8xbf16, #SV>
  %sum = linalg.generic #sum
    ins(%u, %v : tensor<8xbf16, #SV>, tensor<8xbf16, #SV>)
    outs(%sum_out : tensor<8xbf16, #SV>) {
  ^bb0(%x: bf16, %y: bf16, %acc: bf16):
    %r = arith.addf %x, %y : bf16
    linalg.yield %r : bf16
  } -> tensor<8xbf16, #SV>
  sparse_tensor.print %sum : tensor<8xbf16, #SV>
  return
}
