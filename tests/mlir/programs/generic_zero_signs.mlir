// A gap is never a negative zero.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#negate = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#halve = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %negate_out = arith.constant dense<0.0> : tensor<8xf64>
  %negate = linalg.generic #negate
    ins(%u : tensor<8xf64, #SV>)
    outs(%negate_out : tensor<8xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = arith.negf %x : f64
    linalg.yield %r : f64
  } -> tensor<8xf64>
  %f64_m2 = arith.constant -2.0 : f64
  %halve_out = arith.constant dense<0.0> : tensor<8xf64>
  %halve = linalg.generic #halve
    ins(%u : tensor<8xf64, #SV>)
    outs(%halve_out : tensor<8xf64>) {
  ^bb0(%x: f64, %acc: f64):
    %r = arith.divf %x, %f64_m2 : f64
    linalg.yield %r : f64
  } -> tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %negate_v = vector.transfer_read %negate[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %negate_v : vector<8xf64>
  %halve_v = vector.transfer_read %halve[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %halve_v : vector<8xf64>
  return
}
