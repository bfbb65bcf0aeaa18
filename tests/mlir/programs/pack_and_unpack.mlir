// The older names, which put the values first.
// oracle: assemble_and_disassemble

#COO = #sparse_tensor.encoding<{ lvlTypes = ["compressed-nu", "singleton"] }>

func.func @main() {
  %pos = arith.constant dense<[0, 3]> : tensor<2xindex>
  %crd = arith.constant dense<[[0, 2], [1, 1], [3, 5], [9, 9]]> : tensor<4x2xindex>
  %val = arith.constant dense<[1.5, 2.5, 3.5, 99.0]> : tensor<4xf64>
  %a = sparse_tensor.pack %val, %pos, %crd
    : tensor<4xf64>, tensor<2xindex>, tensor<4x2xindex> to tensor<4x6xf64, #COO>
  sparse_tensor.print %a : tensor<4x6xf64, #COO>
  %op = tensor.empty() : tensor<2xindex>
  %oc = tensor.empty() : tensor<3x2xindex>
  %ov = tensor.empty() : tensor<3xf64>
  %v, %p, %c, %nv, %lengths:2 = sparse_tensor.unpack %a : tensor<4x6xf64, #COO>
    outs(%ov, %op, %oc : tensor<3xf64>, tensor<2xindex>, tensor<3x2xindex>)
    -> tensor<3xf64>, (tensor<2xindex>, tensor<3x2xindex>), index, (index, index)
  %c0 = arith.constant 0 : index
  %p_v = vector.transfer_read %p[%c0], %c0 : tensor<2xindex>, vector<2xindex>
  vector.print %p_v : vector<2xindex>
  %c_v = vector.transfer_read %c[%c0, %c0], %c0 : tensor<3x2xindex>, vector<3x2xindex>
  vector.print %c_v : vector<3x2xindex>
  %f64_0 = arith.constant 0.0 : f64
  %v_v = vector.transfer_read %v[%c0], %f64_0 : tensor<3xf64>, vector<3xf64>
  vector.print %v_v : vector<3xf64>
  vector.print %lengths#0 : index
  vector.print %lengths#1 : index
  vector.print %nv : index
  return
}
