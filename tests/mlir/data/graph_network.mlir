// The network of test_front_ends.py, as torch-mlir 20261001 exports it to linalg on tensors.
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
#sparse = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed), posWidth = 64, crdWidth = 64 }>
module {
  func.func @main(%arg0: tensor<6x6xf32, #sparse>, %arg1: tensor<6x4xf32>) -> tensor<6x2xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_2_3_torch.float32> : tensor<2x3xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_3_torch.float32> : tensor<3xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_3_4_torch.float32> : tensor<3x4xf32>
    %0 = tensor.empty() : tensor<4x3xf32>
    %transposed = linalg.transpose ins(%cst_4 : tensor<3x4xf32>) outs(%0 : tensor<4x3xf32>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<6x3xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<6x3xf32>) -> tensor<6x3xf32>
    %3 = linalg.matmul ins(%arg1, %transposed : tensor<6x4xf32>, tensor<4x3xf32>) outs(%2 : tensor<6x3xf32>) -> tensor<6x3xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %cst_3 : tensor<6x3xf32>, tensor<3xf32>) outs(%1 : tensor<6x3xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %25 = arith.addf %in, %in_6 : f32
      linalg.yield %25 : f32
    } -> tensor<6x3xf32>
    %5 = linalg.matmul ins(%arg0, %4 : tensor<6x6xf32, #sparse>, tensor<6x3xf32>) outs(%2 : tensor<6x3xf32>) -> tensor<6x3xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<6x3xf32>) outs(%1 : tensor<6x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %25 = arith.cmpf ugt, %in, %cst : f32
      %26 = arith.select %25, %in, %cst : f32
      linalg.yield %26 : f32
    } -> tensor<6x3xf32>
    %7 = tensor.empty() : tensor<3x2xf32>
    %transposed_5 = linalg.transpose ins(%cst_2 : tensor<2x3xf32>) outs(%7 : tensor<3x2xf32>) permutation = [1, 0] 
    %8 = tensor.empty() : tensor<6x2xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<6x2xf32>) -> tensor<6x2xf32>
    %10 = linalg.matmul ins(%6, %transposed_5 : tensor<6x3xf32>, tensor<3x2xf32>) outs(%9 : tensor<6x2xf32>) -> tensor<6x2xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%10, %cst_1 : tensor<6x2xf32>, tensor<2xf32>) outs(%8 : tensor<6x2xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %25 = arith.addf %in, %in_6 : f32
      linalg.yield %25 : f32
    } -> tensor<6x2xf32>
    %12 = linalg.matmul ins(%arg0, %11 : tensor<6x6xf32, #sparse>, tensor<6x2xf32>) outs(%9 : tensor<6x2xf32>) -> tensor<6x2xf32>
    %13 = tensor.empty() : tensor<6xi64>
    %14 = linalg.fill ins(%c0_i64 : i64) outs(%13 : tensor<6xi64>) -> tensor<6xi64>
    %15 = tensor.empty() : tensor<6xf32>
    %16 = linalg.fill ins(%cst_0 : f32) outs(%15 : tensor<6xf32>) -> tensor<6xf32>
    %17:2 = linalg.generic {indexing_maps = [#map, #map2, #map2], iterator_types = ["parallel", "reduction"]} ins(%12 : tensor<6x2xf32>) outs(%16, %14 : tensor<6xf32>, tensor<6xi64>) {
    ^bb0(%in: f32, %out: f32, %out_6: i64):
      %25 = linalg.index 1 : index
      %26 = arith.index_cast %25 : index to i64
      %27 = arith.maximumf %in, %out : f32
      %28 = arith.cmpf ogt, %in, %out : f32
      %29 = arith.select %28, %26, %out_6 : i64
      linalg.yield %27, %29 : f32, i64
    } -> (tensor<6xf32>, tensor<6xi64>)
    %expanded = tensor.expand_shape %17#0 [[0, 1]] output_shape [6, 1] : tensor<6xf32> into tensor<6x1xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%12, %expanded : tensor<6x2xf32>, tensor<6x1xf32>) outs(%8 : tensor<6x2xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %25 = arith.subf %in, %in_6 : f32
      linalg.yield %25 : f32
    } -> tensor<6x2xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%18 : tensor<6x2xf32>) outs(%8 : tensor<6x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      %25 = math.exp %in : f32
      linalg.yield %25 : f32
    } -> tensor<6x2xf32>
    %20 = tensor.empty() : tensor<6x1xf32>
    %21 = linalg.fill ins(%cst : f32) outs(%20 : tensor<6x1xf32>) -> tensor<6x1xf32>
    %22 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["parallel", "reduction"]} ins(%19 : tensor<6x2xf32>) outs(%21 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %25 = arith.addf %in, %out : f32
      linalg.yield %25 : f32
    } -> tensor<6x1xf32>
    %23 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%22 : tensor<6x1xf32>) outs(%20 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %25 = math.log %in : f32
      linalg.yield %25 : f32
    } -> tensor<6x1xf32>
    %24 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%18, %23 : tensor<6x2xf32>, tensor<6x1xf32>) outs(%8 : tensor<6x2xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %25 = arith.subf %in, %in_6 : f32
      linalg.yield %25 : f32
    } -> tensor<6x2xf32>
    return %24 : tensor<6x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_2_torch.float32: "0x04000000000080BF0000803F",
      torch_tensor_2_3_torch.float32: "0x04000000000080BF9A9919BFCCCC4CBECCCC4C3E9A99193F0000803F",
      torch_tensor_3_torch.float32: "0x04000000000080BF000000000000803F",
      torch_tensor_3_4_torch.float32: "0x04000000000080BF5D7451BFBAE822BF2EBAE8BEE8A28BBE882EBABD882EBA3DE8A28B3E2EBAE83EBAE8223F5D74513F0000803F"
    }
  }
#-}
