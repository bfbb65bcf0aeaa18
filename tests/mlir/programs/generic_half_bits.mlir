// Bit casts at sixteen bits.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#as_f16 = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#as_bf16 = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 15360, 0, -16384, 0, 0, 16512, 1]> : tensor<8xi16>
  %u = sparse_tensor.convert %u_dense : tensor<8xi16> to tensor<8xi16, #SV>
  %as_f16_out = arith.constant dense<0> : tensor<8xi16>
  %as_f16 = linalg.generic #as_f16
    ins(%u : tensor<8xi16, #SV>)
    outs(%as_f16_out : tensor<8xi16>) {
  ^bb0(%x: i16, %acc: i16):
    %h = arith.bitcast %x : i16 to f16
    %n = arith.negf %h : f16
    %r = arith.bitcast %n : f16 to i16
    linalg.yield %r : i16
  } -> tensor<8xi16>
  %as_bf16_out = arith.constant dense<0> : tensor<8xi16>
  %as_bf16 = linalg.generic #as_bf16
    ins(%u : tensor<8xi16, #SV>)
    outs(%as_bf16_out : tensor<8xi16>) {
  ^bb0(%x: i16, %acc: i16):
    %h = arith.bitcast %x : i16 to bf16
    %n = arith.negf %h : bf16
    %r = arith.bitcast %n : bf16 to i16
    linalg.yield %r : i16
  } -> tensor<8xi16>
  %c0 = arith.constant 0 : index
  %i16_0 = arith.constant 0 : i16
  %as_f16_v = vector.transfer_read %as_f16[%c0], %i16_0 : tensor<8xi16>, vector<8xi16>
  vector.print %as_f16_v : vector<8xi16>
  %as_bf16_v = vector.transfer_read %as_bf16[%c0], %i16_0 : tensor<8xi16>, vector<8xi16>
  vector.print %as_bf16_v : vector<8xi16>
  return
}
