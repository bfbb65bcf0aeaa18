// Entries and gaps, counted through unary.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#count = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %i32_1 = arith.constant 1 : i32
  %i32_100 = arith.constant 100 : i32
  %i32_0 = arith.constant 0 : i32
  %count_out = arith.constant dense<0> : tensor<i32>
  %count = linalg.generic #count
    ins(%u : tensor<8xf64, #SV>)
    outs(%count_out : tensor<i32>) {
  ^bb0(%x: f64, %acc: i32):
    %n = sparse_tensor.unary %x : f64 to i32
      present = {
      ^bb0(%p: f64):
        sparse_tensor.yield %i32_1 : i32
      }
      absent = {
        sparse_tensor.yield %i32_100 : i32
      }
    %r = sparse_tensor.reduce %n, %acc, %i32_0 : i32 {
    ^bb0(%p: i32, %q: i32):
      %w = arith.addi %p, %q : i32
      sparse_tensor.yield %w : i32
    }
    linalg.yield %r : i32
  } -> tensor<i32>
  %count_v = tensor.extract %count[] : tensor<i32>
  vector.print %count_v : i32
  return
}
