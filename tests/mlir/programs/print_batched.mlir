// A batch level is a leading axis of each buffer.
// options: enable-runtime-library=false

#Batched = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : batch, j : dense, k : compressed) }>

func.func @main() {
  %pos = arith.constant dense<[[0, 1, 3], [0, 2, 3]]> : tensor<2x3xindex>
  %crd = arith.constant dense<[[1, 0, 2], [0, 1, 1]]> : tensor<2x3xindex>
  %val = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf64>
  %a = sparse_tensor.assemble (%pos, %crd), %val
    : (tensor<2x3xindex>, tensor<2x3xindex>), tensor<2x3xf64> to tensor<2x2x3xf64, #Batched>
  sparse_tensor.print %a : tensor<2x2x3xf64, #Batched>
  return
}
