// A change of element type, as a kernel.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>

#single = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

#whole = {
  indexing_maps = [
    affine_map<(i, j) -> (i, j)>,
    affine_map<(i, j) -> (i, j)>
  ],
  iterator_types = ["parallel", "parallel"]
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %single_out = tensor.empty() : tensor<4x6xf32, #DCSR>
  %single = linalg.generic #single
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%single_out : tensor<4x6xf32, #DCSR>) {
  ^bb0(%x: f64, %acc: f32):
    %r = arith.truncf %x : f64 to f32
    linalg.yield %r : f32
  } -> tensor<4x6xf32, #DCSR>
  %whole_out = arith.constant dense<0> : tensor<4x6xi32>
  %whole = linalg.generic #whole
    ins(%a : tensor<4x6xf64, #CSR>)
    outs(%whole_out : tensor<4x6xi32>) {
  ^bb0(%x: f64, %acc: i32):
    %r = arith.fptosi %x : f64 to i32
    linalg.yield %r : i32
  } -> tensor<4x6xi32>
  sparse_tensor.print %single : tensor<4x6xf32, #DCSR>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %whole_v = vector.transfer_read %whole[%c0, %c0], %i32_0 : tensor<4x6xi32>, vector<4x6xi32>
  vector.print %whole_v : vector<4x6xi32>
  return
}
