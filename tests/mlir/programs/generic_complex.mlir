// Complex arithmetic.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#mixed = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#parts = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[(0.0, 0.0), (1.0, 2.0), (0.0, 0.0), (-0.0, -3.0), (0.0, 0.0), (0.0, 0.0), (2.0, 0.0), (0.5, -2.0)]> : tensor<8xcomplex<f64>>
  %u = sparse_tensor.convert %u_dense : tensor<8xcomplex<f64>> to tensor<8xcomplex<f64>, #SV>
  %v_dense = arith.constant dense<[(0.0, 1.0), (2.0, -1.0), (0.0, 0.0), (4.0, 0.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0)]> : tensor<8xcomplex<f64>>
  %v = sparse_tensor.convert %v_dense : tensor<8xcomplex<f64>> to tensor<8xcomplex<f64>, #SV>
  %two = complex.constant [2.0, 1.0] : complex<f64>
  %mixed_out = tensor.empty() : tensor<8xcomplex<f64>, #SV>
  %mixed = linalg.generic #mixed
    ins(%u, %v : tensor<8xcomplex<f64>, #SV>, tensor<8xcomplex<f64>, #SV>)
    outs(%mixed_out : tensor<8xcomplex<f64>, #SV>) {
  ^bb0(%x: complex<f64>, %y: complex<f64>, %acc: complex<f64>):
    %a = complex.mul %x, %y : complex<f64>
    %b = complex.div %x, %two : complex<f64>
    %c = complex.sub %a, %b : complex<f64>
    %r = complex.add %c, %y : complex<f64>
    linalg.yield %r : complex<f64>
  } -> tensor<8xcomplex<f64>, #SV>
  %parts_out = tensor.empty() : tensor<8xf64, #SV>
  %parts = linalg.generic #parts
    ins(%u : tensor<8xcomplex<f64>, #SV>)
    outs(%parts_out : tensor<8xf64, #SV>) {
  ^bb0(%x: complex<f64>, %acc: f64):
    %s = complex.sqrt %x : complex<f64>
    %a = complex.re %s : complex<f64>
    %b = complex.im %x : complex<f64>
    %c = complex.abs %x : complex<f64>
    %d = arith.addf %a, %b : f64
    %r = arith.mulf %c, %d : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %mixed : tensor<8xcomplex<f64>, #SV>
  sparse_tensor.print %parts : tensor<8xf64, #SV>
  return
}
