// The first pack and unpack, which had no positions.
// oracle: assemble_a_list

#COO = #sparse_tensor.encoding<{ dimLevelType = ["compressed-nu", "singleton"] }>

func.func @main() {
  %crd = arith.constant dense<[[0, 4], [2, 1]]> : tensor<2x2xindex>
  %val = arith.constant dense<[0.25, -8.0]> : tensor<2xf32>
  %a = sparse_tensor.pack %val, %crd : tensor<2xf32>, tensor<2x2xindex> to tensor<3x5xf32, #COO>
  sparse_tensor.print %a : tensor<3x5xf32, #COO>
  %v, %c, %n = sparse_tensor.unpack %a : tensor<3x5xf32, #COO>
    to tensor<2xf32>, tensor<2x2xindex>, i32
  %c0 = arith.constant 0 : index
  %none = arith.constant 0.0 : f32
  %v_v = vector.transfer_read %v[%c0], %none : tensor<2xf32>, vector<2xf32>
  vector.print %v_v : vector<2xf32>
  %c_v = vector.transfer_read %c[%c0, %c0], %c0 : tensor<2x2xindex>, vector<2x2xindex>
  vector.print %c_v : vector<2x2xindex>
  vector.print %n : i32
  return
}
