// A strided window of a matrix, multiplied. Its buffers are those of the whole matrix.
// options: enable-runtime-library=false

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Window = #sparse_tensor.encoding<{ map = (i : #sparse_tensor<slice(1, 2, 2)>, j : #sparse_tensor<slice(0, 4, 1)>) -> (i : dense, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [0.0, 1.0, 0.0, 0.0, 2.0, 0.0],
    [3.0, 0.0, 0.0, 4.0, 0.0, 5.0],
    [0.0, 0.0, 6.0, 0.0, 0.0, 0.0],
    [0.0, 7.0, 0.0, 8.0, 9.0, 0.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %b_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %b = sparse_tensor.convert %b_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %w = tensor.extract_slice %a[1, 0] [2, 4] [2, 1] : tensor<4x6xf64, #CSR> to tensor<2x4xf64, #Window>
  sparse_tensor.print %w : tensor<2x4xf64, #Window>
  %c_out = tensor.empty() : tensor<2x6xf64, #CSR>
  %c = linalg.matmul
    ins(%w, %b : tensor<2x4xf64, #Window>, tensor<4x6xf64, #CSR>)
    outs(%c_out : tensor<2x6xf64, #CSR>) -> tensor<2x6xf64, #CSR>
  sparse_tensor.print %c : tensor<2x6xf64, #CSR>
  return
}
