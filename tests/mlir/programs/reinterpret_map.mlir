// Blocks seen as four dimensions, and coordinates taken each way.

#BSR = #sparse_tensor.encoding<{ map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense) }>
#Blocks = #sparse_tensor.encoding<{ map = (i, j, k, l) -> (i : dense, j : compressed, k : dense, l : dense) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #BSR>
  %b = sparse_tensor.reinterpret_map %a : tensor<4x6xf64, #BSR> to tensor<2x3x2x2xf64, #Blocks>
  sparse_tensor.print %b : tensor<2x3x2x2xf64, #Blocks>
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %l:4 = sparse_tensor.crd_translate dim_to_lvl [%c3, %c4] as #BSR : index, index, index, index
  %d:2 = sparse_tensor.crd_translate lvl_to_dim [%l#0, %l#1, %l#2, %l#3] as #BSR : index, index
  vector.print %l#0 : index
  vector.print %l#1 : index
  vector.print %l#2 : index
  vector.print %l#3 : index
  vector.print %d#0 : index
  vector.print %d#1 : index
  return
}
