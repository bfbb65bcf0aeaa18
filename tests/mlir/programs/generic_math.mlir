// Functions that keep zero.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#chain = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#rounded = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0.0, 4.0, 0.0, -2.5, 0.0, 0.0, 9.0, 1.0]> : tensor<8xf64>
  %u = sparse_tensor.convert %u_dense : tensor<8xf64> to tensor<8xf64, #SV>
  %chain_out = tensor.empty() : tensor<8xf64, #SV>
  %chain = linalg.generic #chain
    ins(%u : tensor<8xf64, #SV>)
    outs(%chain_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %a = math.absf %x : f64
    %b = math.sqrt %a : f64
    %c = math.log1p %b : f64
    %d = math.expm1 %c : f64
    %e = math.sin %d : f64
    %r = math.tanh %e : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  %rounded_out = tensor.empty() : tensor<8xf64, #SV>
  %rounded = linalg.generic #rounded
    ins(%u : tensor<8xf64, #SV>)
    outs(%rounded_out : tensor<8xf64, #SV>) {
  ^bb0(%x: f64, %acc: f64):
    %a = math.ceil %x : f64
    %b = math.floor %x : f64
    %r = arith.addf %a, %b : f64
    linalg.yield %r : f64
  } -> tensor<8xf64, #SV>
  sparse_tensor.print %chain : tensor<8xf64, #SV>
  sparse_tensor.print %rounded : tensor<8xf64, #SV>
  return
}
