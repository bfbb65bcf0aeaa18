// The interleaved coordinates of COO.
// options: enable-runtime-library=false

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #COO>
  %b = sparse_tensor.coordinates_buffer %a : tensor<4x6xf64, #COO> to memref<?xindex>
  %c0 = arith.constant 0 : index
  %cm1 = arith.constant -1 : index
  %b_v = vector.transfer_read %b[%c0], %cm1 : memref<?xindex>, vector<14xindex>
  vector.print %b_v : vector<14xindex>
  return
}
