// A window whose offsets and strides are values.
// options: enable-runtime-library=false

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#AnyWindow = #sparse_tensor.encoding<{ map = (i : #sparse_tensor<slice(?, ?, ?)>, j : #sparse_tensor<slice(?, ?, ?)>) -> (i : dense, j : compressed) }>

func.func @visit(%a: tensor<4x6xf64, #CSR>, %one: index, %two: index) {
  %w = tensor.extract_slice %a[%two, %one] [%two, %two] [%one, %one]
    : tensor<4x6xf64, #CSR> to tensor<?x?xf64, #AnyWindow>
  %offset = sparse_tensor.slice.offset %w at 0 : tensor<?x?xf64, #AnyWindow>
  %stride = sparse_tensor.slice.stride %w at 1 : tensor<?x?xf64, #AnyWindow>
  vector.print %offset : index
  vector.print %stride : index
  sparse_tensor.foreach in %w : tensor<?x?xf64, #AnyWindow> do {
  ^bb0(%i: index, %j: index, %v: f64):
    vector.print %j : index
    vector.print %v : f64
  }
  return
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  call @visit(%a, %c1, %c2) : (tensor<4x6xf64, #CSR>, index, index) -> ()
  return
}
