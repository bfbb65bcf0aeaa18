// A kernel that yields zero stores nothing, and any other constant everything.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#zeros = {
  indexing_maps = [
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#threes = {
  indexing_maps = [
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %zeros_out = tensor.empty() : tensor<4xf64, #SV>
  %zeros = linalg.generic #zeros
    outs(%zeros_out : tensor<4xf64, #SV>) {
  ^bb0(%acc: f64):
    %r = arith.constant 0.0 : f64
    linalg.yield %r : f64
  } -> tensor<4xf64, #SV>
  %zeros_count = sparse_tensor.number_of_entries %zeros : tensor<4xf64, #SV>
  vector.print %zeros_count : index
  %threes_out = tensor.empty() : tensor<4xf64, #SV>
  %threes = linalg.generic #threes
    outs(%threes_out : tensor<4xf64, #SV>) {
  ^bb0(%acc: f64):
    %r = arith.constant 3.0 : f64
    linalg.yield %r : f64
  } -> tensor<4xf64, #SV>
  %threes_count = sparse_tensor.number_of_entries %threes : tensor<4xf64, #SV>
  vector.print %threes_count : index
  return
}
