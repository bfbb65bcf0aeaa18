// Three levels, in order and permuted.

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>
#Turned = #sparse_tensor.encoding<{ map = (i, j, k) -> (k : compressed, i : dense, j : compressed) }>
#COO3 = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed(nonunique), j : singleton(nonunique), k : singleton) }>

func.func @main() {
  %a = arith.constant dense<[
    [[2.0, 0.0, 5.0, 0.0], [-4.0, 0.0, 6.0, 8.0], [0.0, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.0, 1.0], [4.0, 0.0, 0.0, -4.0], [0.0, 0.0, 0.0, 0.0]]
  ]> : tensor<2x3x4xf64>
  %csf = sparse_tensor.convert %a : tensor<2x3x4xf64> to tensor<2x3x4xf64, #CSF>
  sparse_tensor.print %csf : tensor<2x3x4xf64, #CSF>
  %turned = sparse_tensor.convert %a : tensor<2x3x4xf64> to tensor<2x3x4xf64, #Turned>
  sparse_tensor.print %turned : tensor<2x3x4xf64, #Turned>
  %coo3 = sparse_tensor.convert %a : tensor<2x3x4xf64> to tensor<2x3x4xf64, #COO3>
  sparse_tensor.print %coo3 : tensor<2x3x4xf64, #COO3>
  return
}
