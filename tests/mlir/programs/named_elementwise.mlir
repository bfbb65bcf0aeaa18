// A union and an intersection.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %add_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %add = linalg.add
    ins(%a, %b : tensor<4x6xf64, #CSR>, tensor<4x6xf64, #CSR>)
    outs(%add_out : tensor<4x6xf64, #CSR>) -> tensor<4x6xf64, #CSR>
  %mul_out = tensor.empty() : tensor<4x6xf64, #CSR>
  %mul = linalg.mul
    ins(%a, %b : tensor<4x6xf64, #CSR>, tensor<4x6xf64, #CSR>)
    outs(%mul_out : tensor<4x6xf64, #CSR>) -> tensor<4x6xf64, #CSR>
  sparse_tensor.print %add : tensor<4x6xf64, #CSR>
  sparse_tensor.print %mul : tensor<4x6xf64, #CSR>
  return
}
