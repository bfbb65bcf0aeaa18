// The loop index in a product and in a sum.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#times = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#plus = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 40, 0, -25, 0, 0, 90, 7]> : tensor<8xi64>
  %u = sparse_tensor.convert %u_dense : tensor<8xi64> to tensor<8xi64, #SV>
  %times_out = tensor.empty() : tensor<8xi64, #SV>
  %times = linalg.generic #times
    ins(%u : tensor<8xi64, #SV>)
    outs(%times_out : tensor<8xi64, #SV>) {
  ^bb0(%x: i64, %acc: i64):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    %r = arith.muli %x, %n : i64
    linalg.yield %r : i64
  } -> tensor<8xi64, #SV>
  sparse_tensor.print %times : tensor<8xi64, #SV>
  %plus_out = tensor.empty() : tensor<8xi64, #SV>
  %plus = linalg.generic #plus
    ins(%u : tensor<8xi64, #SV>)
    outs(%plus_out : tensor<8xi64, #SV>) {
  ^bb0(%x: i64, %acc: i64):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i64
    %r = arith.addi %x, %n : i64
    linalg.yield %r : i64
  } -> tensor<8xi64, #SV>
  sparse_tensor.print %plus : tensor<8xi64, #SV>
  return
}
