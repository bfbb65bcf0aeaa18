// A function of dynamic shapes, called twice.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func @product(%a: tensor<?x?xf64, #CSR>, %x: tensor<?xf64>) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %half = arith.constant 0.5 : f64
  %rows = tensor.dim %a, %c0 : tensor<?x?xf64, #CSR>
  %empty = tensor.empty(%rows) : tensor<?xf64>
  %start = linalg.fill ins(%half : f64) outs(%empty : tensor<?xf64>) -> tensor<?xf64>
  %y = linalg.matvec ins(%a, %x : tensor<?x?xf64, #CSR>, tensor<?xf64>)
    outs(%start : tensor<?xf64>) -> tensor<?xf64>
  return %y : tensor<?xf64>
}

func.func @main() {
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<?x?xf64, #CSR>
  %ax = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : tensor<6xf64>
  %ad = tensor.cast %ax : tensor<6xf64> to tensor<?xf64>
  %ay = call @product(%a, %ad) : (tensor<?x?xf64, #CSR>, tensor<?xf64>) -> tensor<?xf64>
  %c0 = arith.constant 0 : index
  %f64_m1 = arith.constant -1.0 : f64
  %ay_v = vector.transfer_read %ay[%c0], %f64_m1 : tensor<?xf64>, vector<7xf64>
  vector.print %ay_v : vector<7xf64>
  %k_dense = arith.constant dense<[
    [1.0, 0.0, 0.0],
    [0.0, 0.0, 2.0],
    [0.0, -3.0, 0.0],
    [2.0, 0.0, 0.0],
    [0.0, 0.0, 0.0],
    [0.0, 4.0, 0.5]
  ]> : tensor<6x3xf64>
  %k = sparse_tensor.convert %k_dense : tensor<6x3xf64> to tensor<?x?xf64, #CSR>
  %kx = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
  %kd = tensor.cast %kx : tensor<3xf64> to tensor<?xf64>
  %ky = call @product(%k, %kd) : (tensor<?x?xf64, #CSR>, tensor<?xf64>) -> tensor<?xf64>
  %ky_v = vector.transfer_read %ky[%c0], %f64_m1 : tensor<?xf64>, vector<7xf64>
  vector.print %ky_v : vector<7xf64>
  return
}
