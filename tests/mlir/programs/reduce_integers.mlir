// Gaps count as zeros in a plain reduction.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#subi = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

#muli = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

#xori = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

#minsi = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

#maxui = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> ()>
  ],
  iterator_types = ["reduction"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 40, 0, -25, 0, 0, 90, 7]> : tensor<8xi32>
  %u = sparse_tensor.convert %u_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %subi_out = arith.constant dense<5> : tensor<i32>
  %subi = linalg.generic #subi
    ins(%u : tensor<8xi32, #SV>)
    outs(%subi_out : tensor<i32>) {
  ^bb0(%x: i32, %acc: i32):
    %r = arith.subi %acc, %x : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %subi_v = tensor.extract %subi[] : tensor<i32>
  vector.print %subi_v : i32
  %muli_out = arith.constant dense<2> : tensor<i32>
  %muli = linalg.generic #muli
    ins(%u : tensor<8xi32, #SV>)
    outs(%muli_out : tensor<i32>) {
  ^bb0(%x: i32, %acc: i32):
    %r = arith.muli %acc, %x : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %muli_v = tensor.extract %muli[] : tensor<i32>
  vector.print %muli_v : i32
  %xori_out = arith.constant dense<1> : tensor<i32>
  %xori = linalg.generic #xori
    ins(%u : tensor<8xi32, #SV>)
    outs(%xori_out : tensor<i32>) {
  ^bb0(%x: i32, %acc: i32):
    %r = arith.xori %acc, %x : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %xori_v = tensor.extract %xori[] : tensor<i32>
  vector.print %xori_v : i32
  %minsi_out = arith.constant dense<-3> : tensor<i32>
  %minsi = linalg.generic #minsi
    ins(%u : tensor<8xi32, #SV>)
    outs(%minsi_out : tensor<i32>) {
  ^bb0(%x: i32, %acc: i32):
    %r = arith.minsi %acc, %x : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %minsi_v = tensor.extract %minsi[] : tensor<i32>
  vector.print %minsi_v : i32
  %maxui_out = arith.constant dense<3> : tensor<i32>
  %maxui = linalg.generic #maxui
    ins(%u : tensor<8xi32, #SV>)
    outs(%maxui_out : tensor<i32>) {
  ^bb0(%x: i32, %acc: i32):
    %r = arith.maxui %acc, %x : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %maxui_v = tensor.extract %maxui[] : tensor<i32>
  vector.print %maxui_v : i32
  return
}
