// A narrow coordinate prints as a signed number.

#Narrow = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), posWidth = 16, crdWidth = 8 }>

func.func @main() {
  %a = arith.constant sparse<[[0, 3], [1, 200]], [1.5, 2.5]> : tensor<2x250xf64>
  %s = sparse_tensor.convert %a : tensor<2x250xf64> to tensor<2x250xf64, #Narrow>
  sparse_tensor.print %s : tensor<2x250xf64, #Narrow>
  return
}
