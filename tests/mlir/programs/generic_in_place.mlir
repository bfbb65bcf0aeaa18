// A sparse output that is read, and a factor that is a value.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#scale = {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}

func.func @scale(%u: tensor<8xf64, #SV>, %by: f64) -> tensor<8xf64, #SV> {
  %0 = linalg.generic #scale outs(%u : tensor<8xf64, #SV>) {
  ^bb0(%x: f64):
    %0 = arith.mulf %x, %by : f64
    linalg.yield %0 : f64
  } -> tensor<8xf64, #SV>
  return %0 : tensor<8xf64, #SV>
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %f64_m3 = arith.constant -3.0 : f64
  %s = call @scale(%u, %f64_m3) : (tensor<8xf64, #SV>, f64) -> tensor<8xf64, #SV>
  sparse_tensor.print %s : tensor<8xf64, #SV>
  %s_full = sparse_tensor.convert %s : tensor<8xf64, #SV> to tensor<8xf64>
  %c0 = arith.constant 0 : index
  %f64_0 = arith.constant 0.0 : f64
  %s_full_v = vector.transfer_read %s_full[%c0], %f64_0 : tensor<8xf64>, vector<8xf64>
  vector.print %s_full_v : vector<8xf64>
  return
}
