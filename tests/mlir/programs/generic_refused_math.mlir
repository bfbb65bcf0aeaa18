// Functions that MLIR refuses on a sparse operand.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#smooth = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#ratio = {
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
  %d = arith.constant dense<[1.0, 2.0, 4.0, 8.0, -1.0, -2.0, -4.0, -8.0]> : tensor<8xf64>
  %smooth_out = tensor.empty() : tensor<8xf64, #SV>
  %smooth = linalg.generic #smooth
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%smooth_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %a = math.exp %x : f64
    %b = math.cos %y : f64
    %c = math.round %x : f64
    %e = arith.maximumf %a, %b : f64
    %r = arith.addf %c, %e : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  %ratio_out = tensor.empty() : tensor<8xf64, #SV>
  %ratio = linalg.generic #ratio
    ins(%u, %d : tensor<8xf64, #SV>, tensor<8xf64>)
    outs(%ratio_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %a = arith.divf %x, %y : f64
    %r = math.absf %a : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  %smooth_full = sparse_tensor.convert %smooth : tensor<8xf64, #SV> to tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %smooth_full_v = vector.transfer_read %smooth_full[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %smooth_full_v : vector<8xf64>
  %ratio_full = sparse_tensor.convert %ratio : tensor<8xf64, #SV> to tensor<8xf64>
  %ratio_full_v = vector.transfer_read %ratio_full[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %ratio_full_v : vector<8xf64>
  return
}
