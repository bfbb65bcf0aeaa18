// A region that reads the loop indices.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

#mark = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #DCSR>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #DCSR>
  %i32_m1 = arith.constant -1 : i32
  %mark_out = tensor.empty() : tensor<4x6xi32, #DCSR>
  %mark = linalg.generic #mark
    ins(%a, %b : tensor<4x6xf64, #DCSR>, tensor<4x6xf64, #DCSR>)
    outs(%mark_out : tensor<4x6xi32, #DCSR>) {
  ^bb0(%x: f64, %y: f64, %acc: i32):
    %j = linalg.index 1 : index
    %r = sparse_tensor.binary %x, %y : f64, f64 to i32
      overlap = {
      ^bb0(%p: f64, %q: f64):
        %w = arith.index_cast %j : index to i32
        sparse_tensor.yield %w : i32
      }
      left = {
      ^bb0(%p: f64):
        sparse_tensor.yield %i32_m1 : i32
      }
      right = {}
    linalg.yield %r : i32
  } -> tensor<4x6xi32, #DCSR>
  sparse_tensor.print %mark : tensor<4x6xi32, #DCSR>
  return
}
