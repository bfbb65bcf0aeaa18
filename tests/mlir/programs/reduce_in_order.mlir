// Regions whose result depends on the order of the steps.

#each = affine_map<(i) -> (i)>
#one = affine_map<(i) -> ()>

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f64
  %half = arith.constant 0.5 : f64
  %x = arith.constant dense<[1.0, 7.0, 3.0, -2.0]> : tensor<4xf64>
  %zero = arith.constant dense<0.0> : tensor<f64>
  %room = tensor.empty() : tensor<4xf64>
  %sums:2 = linalg.generic {indexing_maps = [#each, #each, #one], iterator_types = ["reduction"]}
      ins(%x : tensor<4xf64>) outs(%room, %zero : tensor<4xf64>, tensor<f64>) {
  ^bb0(%v: f64, %old: f64, %sum: f64):
    %next = arith.addf %sum, %v : f64
    linalg.yield %next, %next : f64, f64
  } -> (tensor<4xf64>, tensor<f64>)
  %running = vector.transfer_read %sums#0[%c0], %pad : tensor<4xf64>, vector<4xf64>
  vector.print %running : vector<4xf64>

  %smoothed = linalg.generic {indexing_maps = [#each, #one], iterator_types = ["reduction"]}
      ins(%x : tensor<4xf64>) outs(%zero : tensor<f64>) {
  ^bb0(%v: f64, %mean: f64):
    %decayed = arith.mulf %mean, %half : f64
    %next = arith.addf %decayed, %v : f64
    linalg.yield %next : f64
  } -> tensor<f64>
  %copied = linalg.add ins(%smoothed, %zero : tensor<f64>, tensor<f64>) outs(%zero : tensor<f64>) -> tensor<f64>
  %s = tensor.extract %copied[] : tensor<f64>
  vector.print %s : f64

  %ones = arith.constant dense<1.0> : tensor<8xf64>
  %spread = linalg.generic {indexing_maps = [#each, affine_map<(i) -> (2 * i + 1)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4xf64>) outs(%ones : tensor<8xf64>) {
  ^bb0(%v: f64, %old: f64):
    %reflected = arith.subf %v, %old : f64
    linalg.yield %reflected : f64
  } -> tensor<8xf64>
  %odd = vector.transfer_read %spread[%c0], %pad : tensor<8xf64>, vector<8xf64>
  vector.print %odd : vector<8xf64>
  return
}
