// Reshapes whose sides are known only when they run.

#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [[2.0, 0.0, 5.0, 0.0], [-4.0, 0.0, 6.0, 8.0], [0.0, 0.0, 0.0, 0.0]],
    [[0.0, 0.0, 0.0, 1.0], [4.0, 0.0, 0.0, -4.0], [0.0, 0.0, 0.0, 0.0]]
  ]> : tensor<2x3x4xf64>
  %a = sparse_tensor.convert %a_dense : tensor<2x3x4xf64> to tensor<?x?x?xf64, #CSF>
  %m = tensor.collapse_shape %a [[0, 1], [2]] : tensor<?x?x?xf64, #CSF> into tensor<?x?xf64, #DCSR>
  sparse_tensor.print %m : tensor<?x?xf64, #DCSR>
  %d = tensor.collapse_shape %a [[0], [1, 2]] : tensor<?x?x?xf64, #CSF> into tensor<?x?xf64>
  %c0 = arith.constant 0 : index
  %f64_m1 = arith.constant -1.0 : f64
  %d_v = vector.transfer_read %d[%c0, %c0], %f64_m1 : tensor<?x?xf64>, vector<2x12xf64>
  vector.print %d_v : vector<2x12xf64>
  return
}
