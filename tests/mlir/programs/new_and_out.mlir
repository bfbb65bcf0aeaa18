// An extended FROSTT file, read and written.
// tensor: cube.tns

#CSF = #sparse_tensor.encoding<{ map = (i, j, k) -> (i : compressed, j : compressed, k : compressed) }>

func.func private @getTensorFilename(index) -> !llvm.ptr

func.func @main() {
  %c0 = arith.constant 0 : index
  %name0 = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %a = sparse_tensor.new %name0 : !llvm.ptr to tensor<?x?x?xf64, #CSF>
  sparse_tensor.print %a : tensor<?x?x?xf64, #CSF>
  %c1 = arith.constant 1 : index
  %name1 = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
  sparse_tensor.out %a, %name1 : tensor<?x?x?xf64, #CSF>, !llvm.ptr
  return
}
