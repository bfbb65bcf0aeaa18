// A complex number from two sparse parts, and erf.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#length = {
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
  %length_out = tensor.empty() : tensor<8xf64, #SV>
  %length = linalg.generic #length
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%length_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %c = complex.create %x, %y : complex<f64>
    %a = complex.abs %c : complex<f64>
    %e = math.erf %y : f64
    %r = math.fma %a, %a, %e : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  %length_full = sparse_tensor.convert %length : tensor<8xf64, #SV> to tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %length_full_v = vector.transfer_read %length_full[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %length_full_v : vector<8xf64>
  return
}
