// Named operations that only move elements.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#CSC = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %u_dense = arith.constant dense<[0.0, 1.0, 0.0, 2.0]> : tensor<4xf64>
  %u = sparse_tensor.convert %u_dense : tensor<4xf64> to tensor<4xf64, #SV>
  %t_out = tensor.empty() : tensor<6x4xf64, #CSC>
  %t = linalg.transpose
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%t_out : tensor<6x4xf64, #CSC>) permutation = [1, 0]
  %b_out = arith.constant dense<0.0> : tensor<2x4xf64>
  %b = linalg.broadcast
    ins(%u : tensor<4xf64, #SV>)
    outs(%b_out : tensor<2x4xf64>) dimensions = [0]
  %c_out = tensor.empty() : tensor<4x6xf64, #DCSR>
  %c = linalg.copy
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%c_out : tensor<4x6xf64, #DCSR>) -> tensor<4x6xf64, #DCSR>
  sparse_tensor.print %t : tensor<6x4xf64, #CSC>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %b_v = vector.transfer_read %b[%c0, %c0], %f64_0 : tensor<2x4xf64>, vector<2x4xf64>
  vector.print %b_v : vector<2x4xf64>
  sparse_tensor.print %c : tensor<4x6xf64, #DCSR>
  return
}
