// A dense condition between two sparse vectors.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#choose = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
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
  %mask = arith.constant dense<[1, 1, 0, 0, 1, 1, 0, 0]> : tensor<8xi1>
  %choose_out = tensor.empty() : tensor<8xf64, #SV>
  %choose = linalg.generic #choose
    ins(%mask, %u, %v : tensor<8xi1>, tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%choose_out : tensor<8xf64, #SV>) {
  ^bb0(%x: i1, %y: f64, %z: f64, %acc: f64):
    %r = arith.select %x, %y, %z : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %choose : tensor<8xf64, #SV>
  return
}
