// The printMemref family, at several ranks and types.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>

func.func private @printMemrefF64(tensor<*xf64>) attributes { llvm.emit_c_interface }

func.func private @printMemrefI32(tensor<*xi32>) attributes { llvm.emit_c_interface }

func.func private @printMemrefC32(tensor<*xcomplex<f32>>) attributes { llvm.emit_c_interface }

func.func private @printMemref1dF64(memref<?xf64>) attributes { llvm.emit_c_interface }

func.func @main() {
  %a = arith.constant dense<[
    [3.0, 0.0, 0.0, -1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    [0.0, 2.0, 7.0, 0.0, 0.0, 0.25],
    [4.0, 0.0, 0.0, 0.0, 0.0, -6.0]
  ]> : tensor<4x6xf64>
  %a_any = tensor.cast %a : tensor<4x6xf64> to tensor<*xf64>
  call @printMemrefF64(%a_any) : (tensor<*xf64>) -> ()
  %b = arith.constant dense<[
    [[2, 0, 5, 0], [-4, 0, 6, 8], [0, 0, 0, 0]],
    [[0, 0, 0, 1], [4, 0, 0, -4], [0, 0, 0, 0]]
  ]> : tensor<2x3x4xi32>
  %b_any = tensor.cast %b : tensor<2x3x4xi32> to tensor<*xi32>
  call @printMemrefI32(%b_any) : (tensor<*xi32>) -> ()
  %c = arith.constant dense<2.5> : tensor<f64>
  %c_any = tensor.cast %c : tensor<f64> to tensor<*xf64>
  call @printMemrefF64(%c_any) : (tensor<*xf64>) -> ()
  %d = arith.constant dense<[(1.0, 2.0), (-0.0, -3.0)]> : tensor<2xcomplex<f32>>
  %d_any = tensor.cast %d : tensor<2xcomplex<f32>> to tensor<*xcomplex<f32>>
  call @printMemrefC32(%d_any) : (tensor<*xcomplex<f32>>) -> ()
  %s_dense = arith.constant dense<[
    [0.0, 5.0, 0.0, 1.5, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 8.0, 0.0],
    [0.0, 1.0, -2.0, 0.0, 0.0, 0.0],
    [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  ]> : tensor<4x6xf64>
  %s = sparse_tensor.convert %s_dense : tensor<4x6xf64> to tensor<4x6xf64, #CSR>
  %values = sparse_tensor.values %s : tensor<4x6xf64, #CSR> to memref<?xf64>
  call @printMemref1dF64(%values) : (memref<?xf64>) -> ()
  return
}
