// Outputs under sums of loops: a transposed convolution with channels, and a diagonal.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0.0 : f32
  %d = arith.constant dense<[0.0, 2.0, 3.0]> : tensor<3xf32>
  %x = sparse_tensor.convert %d : tensor<3xf32> to tensor<3xf32, #SV>
  %w = arith.constant dense<[[1.0, 10.0], [2.0, 20.0], [4.0, 40.0]]> : tensor<3x2xf32>
  %bias = arith.constant dense<0.5> : tensor<8x2xf32>
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, p, o) -> (i)>, affine_map<(i, p, o) -> (p, o)>, affine_map<(i, p, o) -> (2 * i + p, o)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %w : tensor<3xf32, #SV>, tensor<3x2xf32>) outs(%bias : tensor<8x2xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> tensor<8x2xf32>
  %v = vector.transfer_read %r[%c0, %c0], %pad : tensor<8x2xf32>, vector<8x2xf32>
  vector.print %v : vector<8x2xf32>

  %floor = arith.constant dense<[[-1.0, -1.0, 5.0], [-1.0, 2.5, -1.0], [7.0, -1.0, -1.0]]> : tensor<3x3xf32>
  %t = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<3xf32, #SV>) outs(%floor : tensor<3x3xf32>) {
  ^bb0(%a: f32, %o: f32):
    %s = arith.maximumf %o, %a : f32
    linalg.yield %s : f32
  } -> tensor<3x3xf32>
  %u = vector.transfer_read %t[%c0, %c0], %pad : tensor<3x3xf32>, vector<3x3xf32>
  vector.print %u : vector<3x3xf32>
  return
}
