// A row's extreme with its index. Gaps count, the first of equals wins, and a start may stand.
// oracle: dense

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#rows = {
  indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
  iterator_types = ["parallel", "reduction"]
}

func.func @show(%best: tensor<4xf32>, %at: tensor<4xi32>) {
  %c0 = arith.constant 0 : index
  %f = arith.constant 0.0 : f32
  %n = arith.constant 0 : i32
  %b = vector.transfer_read %best[%c0], %f : tensor<4xf32>, vector<4xf32>
  %a = vector.transfer_read %at[%c0], %n : tensor<4xi32>, vector<4xi32>
  vector.print %b : vector<4xf32>
  vector.print %a : vector<4xi32>
  return
}

func.func @main() {
  %d = arith.constant dense<[[1.0, 7.0, 7.0], [-2.0, 0.0, -1.0], [0.0, 0.0, 0.0], [3.0, 4.0, 2.0]]> : tensor<4x3xf32>
  %a = sparse_tensor.convert %d : tensor<4x3xf32> to tensor<4x3xf32, #CSR>
  %low = arith.constant dense<[0xFF800000, 0xFF800000, 0xFF800000, 4.0]> : tensor<4xf32>
  %high = arith.constant dense<9.0> : tensor<4xf32>
  %none = arith.constant dense<-1> : tensor<4xi32>
  %max:2 = linalg.generic #rows ins(%a : tensor<4x3xf32, #CSR>) outs(%low, %none : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%v: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %larger = arith.maximumf %v, %best : f32
    %wins = arith.cmpf ogt, %v, %best : f32
    %where = arith.select %wins, %here, %at : i32
    linalg.yield %larger, %where : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  call @show(%max#0, %max#1) : (tensor<4xf32>, tensor<4xi32>) -> ()

  // A comparison passes over a nan.
  %n = arith.constant dense<[[1.0, 0x7FC00000, 5.0], [0x7FC00000, 2.0, 1.0], [3.0, 8.0, 0x7FC00000], [9.0, 9.5, 9.0]]> : tensor<4x3xf32>
  %min:2 = linalg.generic #rows ins(%n : tensor<4x3xf32>) outs(%high, %none : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%v: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %best, %v : f32
    %smaller = arith.select %wins, %v, %best : f32
    %where = arith.select %wins, %here, %at : i32
    linalg.yield %smaller, %where : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  call @show(%min#0, %min#1) : (tensor<4xf32>, tensor<4xi32>) -> ()

  // A maximum keeps it, and then nothing wins.
  %kept:2 = linalg.generic #rows ins(%n : tensor<4x3xf32>) outs(%low, %none : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%v: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %larger = arith.maximumf %v, %best : f32
    %wins = arith.cmpf ogt, %v, %best : f32
    %where = arith.select %wins, %here, %at : i32
    linalg.yield %larger, %where : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  call @show(%kept#0, %kept#1) : (tensor<4xf32>, tensor<4xi32>) -> ()
  return
}
