// A table lookup and a branch inside a kernel.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#lookup = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 2, 0, 1, 0, 0, 3, 1]> : tensor<8xi32>
  %u = sparse_tensor.convert %u_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %table = arith.constant dense<[10.0, 20.0, 30.0, 40.0]> : tensor<4xf64>
  %c2 = arith.constant 2 : index
  %f64_m1 = arith.constant -1.0 : f64
  %lookup_out = arith.constant dense<0.0> : tensor<8xf64>
  %lookup = linalg.generic #lookup
    ins(%u : tensor<8xi32, #SV>)
    outs(%lookup_out : tensor<8xf64>) {
  ^bb0(%x: i32, %acc: f64):
    %at = arith.index_cast %x : i32 to index
    %far = arith.cmpi ugt, %at, %c2 : index
    %r = scf.if %far -> f64 {
      scf.yield %f64_m1 : f64
    } else {
      %found = tensor.extract %table[%at] : tensor<4xf64>
      scf.yield %found : f64
    }
    linalg.yield %r : f64
  } -> tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %lookup_v = vector.transfer_read %lookup[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %lookup_v : vector<8xf64>
  return
}
