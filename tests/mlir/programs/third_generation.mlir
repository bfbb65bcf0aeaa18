// The program that the older generations must agree with.

#CSC32 = #sparse_tensor.encoding<{ map = (i, j) -> (j : dense, i : compressed), posWidth = 32, crdWidth = 32 }>

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSC32>
  %k_dense = arith.constant dense<[
    [1.0, 0.0, 0.0],
    [0.0, 0.0, 2.0],
    [0.0, -3.0, 0.0],
    [2.0, 0.0, 0.0],
    [0.0, 0.0, 0.0],
    [0.0, 4.0, 0.5]
  ]> : tensor<6x3xf64>
  %k = sparse_tensor.convert %k_dense : tensor<6x3xf64> to tensor<6x3xf64, #CSC32>
  %c_out = tensor.empty() : tensor<4x3xf64, #CSC32>
  %c = linalg.matmul
    ins(%a, %k : tensor<4x6xf64, #CSC32>, tensor<6x3xf64, #CSC32>)
    outs(%c_out : tensor<4x3xf64, #CSC32>) -> tensor<4x3xf64, #CSC32>
  %crd = sparse_tensor.coordinates %c {level = 1 : index} : tensor<4x3xf64, #CSC32> to memref<?xi32>
  %c0 = arith.constant 0 : index
  %i32_m1 = arith.constant -1 : i32
  %crd_v = vector.transfer_read %crd[%c0], %i32_m1 : memref<?xi32>, vector<5xi32>
  vector.print %crd_v : vector<5xi32>
  %d = sparse_tensor.convert %c : tensor<4x3xf64, #CSC32> to tensor<4x3xf64>
  %m = bufferization.to_buffer %d : tensor<4x3xf64> to memref<4x3xf64>
  %f64_0 = arith.constant 0.0 : f64
  %m_v = vector.transfer_read %m[%c0, %c0], %f64_0 : memref<4x3xf64>, vector<4x3xf64>
  vector.print %m_v : vector<4x3xf64>
  bufferization.dealloc_tensor %c : tensor<4x3xf64, #CSC32>
  return
}
