// A group with fewer than two entries stores only those.

#NV = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]) }>

func.func @main() {
  %d = arith.constant dense<[[0.0, 6.0, 0.0, 7.0, 0.0, 0.0, 8.0, 0.0]]> : tensor<1x8xf64>
  %a = sparse_tensor.convert %d : tensor<1x8xf64> to tensor<1x8xf64, #NV>
  sparse_tensor.print %a : tensor<1x8xf64, #NV>
  return
}
