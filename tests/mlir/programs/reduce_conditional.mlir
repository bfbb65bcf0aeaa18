// A sum that skips some terms, and one in two steps.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#positive = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

#twice = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %v_dense = arith.constant dense<[3.0, 0.0, 0.0, 2.5, 0.0, -7.0, 2.0, 0.0]> : tensor<8xf64>
  %v = sparse_tensor.convert %v_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %f64_0 = arith.constant 0.0 : f64
  %positive_out = arith.constant dense<0.0> : tensor<f64>
  %positive = linalg.generic #positive
    ins(%u : tensor<8xf64, #SV>)
    outs(%positive_out : tensor<f64>) {
  ^bb0(%x: f64, %acc: f64):
    %c = arith.cmpf ogt, %x, %f64_0 : f64
    %s = arith.addf %acc, %x : f64
    %r = arith.select %c, %s, %acc : f64
    linalg.yield %r : f64
  } -> tensor<f64>
  %twice_out = arith.constant dense<0.0> : tensor<f64>
  %twice = linalg.generic #twice
    ins(%u, %v : tensor<8xf64, #SV>, tensor<8xf64, #SV>)
    outs(%twice_out : tensor<f64>) {
  ^bb0(%x: f64, %y: f64, %acc: f64):
    %s = arith.addf %acc, %x : f64
    %r = arith.subf %s, %y : f64
    linalg.yield %r : f64
  } -> tensor<f64>
  %positive_v = tensor.extract %positive[] : tensor<f64>
  vector.print %positive_v : f64
  %twice_v = tensor.extract %twice[] : tensor<f64>
  vector.print %twice_v : f64
  return
}
