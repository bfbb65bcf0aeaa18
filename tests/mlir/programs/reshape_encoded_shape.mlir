// pydata sparse gives a reshape its sides in a tensor that has an encoding.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#Sides = #sparse_tensor.encoding<{ map = (i) -> (i : dense) }>

func.func @main() {
  %d = arith.constant dense<[[0.0, 2.0, 5.0], [3.0, 0.0, 0.0]]> : tensor<2x3xf32>
  %a = sparse_tensor.convert %d : tensor<2x3xf32> to tensor<2x3xf32, #CSR>
  %listed = arith.constant dense<[3, 2]> : tensor<2xi64>
  %sides = sparse_tensor.convert %listed : tensor<2xi64> to tensor<2xi64, #Sides>
  %r = tensor.reshape %a(%sides) : (tensor<2x3xf32, #CSR>, tensor<2xi64, #Sides>) -> tensor<3x2xf32, #CSR>
  sparse_tensor.print %r : tensor<3x2xf32, #CSR>
  return
}
