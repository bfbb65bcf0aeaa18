// A comparison and a select.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#relu = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %f64_0 = arith.constant 0.0 : f64
  %relu_out = tensor.empty() : tensor<8xf64, #SV>
  %relu = linalg.generic #relu
    ins(%u : tensor<8xf64, #SV>)
    outs(%relu_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %c = arith.cmpf ugt, %x, %f64_0 : f64
    %r = arith.select %c, %x, %f64_0 : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %relu : tensor<8xf64, #SV>
  return
}
