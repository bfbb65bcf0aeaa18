// The complement, and both branches at once.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#complement = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#both = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %i32_1 = arith.constant 1 : i32
  %complement_out = tensor.empty() : tensor<8xi32, #SV>
  %complement = linalg.generic #complement
    ins(%u : tensor<8xf64, #SV>)
    outs(%complement_out : tensor<8xi32, #SV>) {
  ^bb0(%x: f64, %acc: i32):
    %r = sparse_tensor.unary %x : f64 to i32
      present = {}
      absent = {
        sparse_tensor.yield %i32_1 : i32
      }
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %f64_6 = arith.constant 6.0 : f64
  %both_out = tensor.empty() : tensor<8xf64, #SV>
  %both = linalg.generic #both
    ins(%u : tensor<8xf64, #SV>)
    outs(%both_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %r = sparse_tensor.unary %x : f64 to f64
      present = {
      ^bb0(%p: f64):
        %w = arith.negf %p : f64
        sparse_tensor.yield %w : f64
      }
      absent = {
        sparse_tensor.yield %f64_6 : f64
      }
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %complement : tensor<8xi32, #SV>
  sparse_tensor.print %both : tensor<8xf64, #SV>
  return
}
