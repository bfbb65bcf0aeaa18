// Integer division rounds as each operation says.
// oracle: dense

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#divsi = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#remsi = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#ceildivsi = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#divui = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 40, 0, -25, 0, 0, 90, 7]> : tensor<8xi32>
  %u = sparse_tensor.convert %u_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %d = arith.constant dense<[3, -7, 5, 4, -2, 9, -11, 2]> : tensor<8xi32>
  %divsi_out = tensor.empty() : tensor<8xi32, #SV>
  %divsi = linalg.generic #divsi
    ins(%u, %d : tensor<8xi32, #SV>, tensor<8xi32>)
    outs(%divsi_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %r = arith.divsi %x, %y : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %divsi_full = sparse_tensor.convert %divsi : tensor<8xi32, #SV> to tensor<8xi32>
  %c0 = arith.constant 0 : index
  %i32_0 = arith.constant 0 : i32
  %divsi_full_v = vector.transfer_read %divsi_full[%c0], %i32_0 : tensor<8xi32>, vector<8xi32>
  vector.print %divsi_full_v : vector<8xi32>
  %remsi_out = tensor.empty() : tensor<8xi32, #SV>
  %remsi = linalg.generic #remsi
    ins(%u, %d : tensor<8xi32, #SV>, tensor<8xi32>)
    outs(%remsi_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %r = arith.remsi %x, %y : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %remsi_full = sparse_tensor.convert %remsi : tensor<8xi32, #SV> to tensor<8xi32>
  %remsi_full_v = vector.transfer_read %remsi_full[%c0], %i32_0 : tensor<8xi32>, vector<8xi32>
  vector.print %remsi_full_v : vector<8xi32>
  %ceildivsi_out = tensor.empty() : tensor<8xi32, #SV>
  %ceildivsi = linalg.generic #ceildivsi
    ins(%u, %d : tensor<8xi32, #SV>, tensor<8xi32>)
    outs(%ceildivsi_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %r = arith.ceildivsi %x, %y : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %ceildivsi_full = sparse_tensor.convert %ceildivsi : tensor<8xi32, #SV> to tensor<8xi32>
  %ceildivsi_full_v = vector.transfer_read %ceildivsi_full[%c0], %i32_0 : tensor<8xi32>, vector<8xi32>
  vector.print %ceildivsi_full_v : vector<8xi32>
  %divui_out = tensor.empty() : tensor<8xi32, #SV>
  %divui = linalg.generic #divui
    ins(%u, %d : tensor<8xi32, #SV>, tensor<8xi32>)
    outs(%divui_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %r = arith.divui %x, %y : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %divui_full = sparse_tensor.convert %divui : tensor<8xi32, #SV> to tensor<8xi32>
  %divui_full_v = vector.transfer_read %divui_full[%c0], %i32_0 : tensor<8xi32>, vector<8xi32>
  vector.print %divui_full_v : vector<8xi32>
  return
}
