// Coordinates are interleaved unless a level says soa.

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#SoA = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton(soa)) }>

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %coo = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #COO>
  sparse_tensor.print %coo : tensor<4x6xf64, #COO>
  %soa = sparse_tensor.convert %a : tensor<4x6xf64> to tensor<4x6xf64, #SoA>
  sparse_tensor.print %soa : tensor<4x6xf64, #SoA>
  return
}
