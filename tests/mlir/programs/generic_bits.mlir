// Bitwise operations and shifts.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#mix = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#shift = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 40, 0, -25, 0, 0, 90, 7]> : tensor<8xi32>
  %u = sparse_tensor.convert %u_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %v_dense = arith.constant dense<[3, 0, 0, 4, 0, -7, -2, 0]> : tensor<8xi32>
  %v = sparse_tensor.convert %v_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %i32_2 = arith.constant 2 : i32
  %mix_out = tensor.empty() : tensor<8xi32, #SV>
  %mix = linalg.generic #mix
    ins(%u, %v : tensor<8xi32, #SV>, tensor<8xi32, #SV>)
    outs(%mix_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %y: i32, %acc: i32):
    %a = arith.andi %x, %y : i32
    %b = arith.ori %x, %y : i32
    %r = arith.xori %a, %b : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  %shift_out = tensor.empty() : tensor<8xi32, #SV>
  %shift = linalg.generic #shift
    ins(%u : tensor<8xi32, #SV>)
    outs(%shift_out : tensor<8xi32, #SV>) {
  ^bb0(%x: i32, %acc: i32):
    %a = arith.shrui %x, %i32_2 : i32
    %b = arith.shrsi %x, %i32_2 : i32
    %c = arith.shli %x, %i32_2 : i32
    %d = arith.subi %a, %b : i32
    %r = arith.addi %c, %d : i32
    linalg.yield %r : i32
  } -> tensor<8xi32, #SV>
  sparse_tensor.print %mix : tensor<8xi32, #SV>
  sparse_tensor.print %shift : tensor<8xi32, #SV>
  return
}
