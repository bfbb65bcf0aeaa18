// What pack_a_list says, in today's syntax.

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>

func.func @main() {
  %crd = arith.constant dense<[[0, 4], [2, 1]]> : tensor<2x2xindex>
  %val = arith.constant dense<[0.25, -8.0]> : tensor<2xf32>
  %pos = arith.constant dense<[0, 2]> : tensor<2xindex>
  %a = sparse_tensor.assemble (%pos, %crd), %val
    : (tensor<2xindex>, tensor<2x2xindex>), tensor<2xf32> to tensor<3x5xf32, #COO>
  sparse_tensor.print %a : tensor<3x5xf32, #COO>
  %op = tensor.empty() : tensor<2xindex>
  %oc = tensor.empty() : tensor<2x2xindex>
  %ov = tensor.empty() : tensor<2xf32>
  %p, %c, %v, %lengths:2, %n = sparse_tensor.disassemble %a : tensor<3x5xf32, #COO>
    out_lvls(%op, %oc : tensor<2xindex>, tensor<2x2xindex>) out_vals(%ov : tensor<2xf32>)
    -> (tensor<2xindex>, tensor<2x2xindex>), tensor<2xf32>, (index, index), i32
  %c0 = arith.constant 0 : index
  %none = arith.constant 0.0 : f32
  %v_v = vector.transfer_read %v[%c0], %none : tensor<2xf32>, vector<2xf32>
  vector.print %v_v : vector<2xf32>
  %c_v = vector.transfer_read %c[%c0, %c0], %c0 : tensor<2x2xindex>, vector<2x2xindex>
  vector.print %c_v : vector<2x2xindex>
  vector.print %n : i32
  return
}
