// A comparison is stored wherever either side is.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#less = {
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
  %less_out = tensor.empty() : tensor<8xi8, #SV>
  %less = linalg.generic #less
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%less_out : tensor<8xi8, #SV>) {
  ^bb0(%x: f64, %y: f64, %acc: i8):
    %c = arith.cmpf "ult", %x, %y : f64
    %r = arith.extui %c : i1 to i8
    linalg.yield %r : i8
  } -> tensor<8xi8, #SV>
  sparse_tensor.print %less : tensor<8xi8, #SV>
  return
}
