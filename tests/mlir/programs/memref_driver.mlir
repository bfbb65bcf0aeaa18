// A buffer filled by loops, and passed through a kernel.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

memref.global "private" constant @steps : memref<2xf64> = dense<[0.5, 4.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %a_dense = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a = sparse_tensor.convert %a_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %f64_1 = arith.constant 1.0 : f64
  %steps = memref.get_global @steps : memref<2xf64>
  %step = memref.load %steps[%c1] : memref<2xf64>
  %buffer = memref.alloc() : memref<6xf64>
  linalg.fill ins(%f64_1 : f64) outs(%buffer : memref<6xf64>)
  scf.for %i = %c1 to %c6 step %c1 {
    %before = arith.subi %i, %c1 : index
    %old = memref.load %buffer[%before] : memref<6xf64>
    %new = arith.addf %old, %step : f64
    memref.store %new, %buffer[%i] : memref<6xf64>
  }
  %x = bufferization.to_tensor %buffer restrict : memref<6xf64> to tensor<6xf64>
  %y_out = arith.constant dense<0.0> : tensor<4xf64>
  %y = linalg.matvec
    ins(%a, %x : tensor<4x6xf64, #CSR>, tensor<6xf64>)
    outs(%y_out : tensor<4xf64>) -> tensor<4xf64>
  %m = bufferization.to_buffer %y : tensor<4xf64> to memref<4xf64>
  %f64_0 = arith.constant 0.0 : f64
  %m_v = vector.transfer_read %m[%c0], %f64_0 : memref<4xf64>, vector<4xf64>
  vector.print %m_v : vector<4xf64>
  memref.dealloc %buffer : memref<6xf64>
  bufferization.dealloc_tensor %a : tensor<4x6xf64, #CSR>
  return
}
