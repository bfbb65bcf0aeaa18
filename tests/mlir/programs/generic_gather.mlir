// An embedding as torch-mlir writes it, and a read that only one branch makes.

#rows = affine_map<(i, k) -> (i)>
#both = affine_map<(i, k) -> (i, k)>
#each = affine_map<(i) -> (i)>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant -1.0 : f32
  %table = arith.constant dense_resource<table> : tensor<3x2xf32>
  %ids = arith.constant dense<[2, 0, 2, 1]> : tensor<4xi64>
  %room = tensor.empty() : tensor<4x2xf32>
  %r = linalg.generic {indexing_maps = [#rows, #both], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xi64>) outs(%room : tensor<4x2xf32>) {
  ^bb0(%id: i64, %old: f32):
    %row = arith.index_cast %id : i64 to index
    %k = linalg.index 1 : index
    %fits = arith.cmpi slt, %row, %c3 : index
    cf.assert %fits, "index must be smaller than dim size"
    %x = tensor.extract %table[%row, %k] : tensor<3x2xf32>
    linalg.yield %x : f32
  } -> tensor<4x2xf32>
  %v = vector.transfer_read %r[%c0, %c0], %pad : tensor<4x2xf32>, vector<4x2xf32>
  vector.print %v : vector<4x2xf32>

  %wild = arith.constant dense<[1, -5, 99, 2]> : tensor<4xindex>
  %line = tensor.empty() : tensor<4xf32>
  %s = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%wild : tensor<4xindex>) outs(%line : tensor<4xf32>) {
  ^bb0(%row: index, %old: f32):
    %fits = arith.cmpi ult, %row, %c3 : index
    %y = scf.if %fits -> f32 {
      %positive = arith.cmpi sgt, %row, %c0 : index
      cf.assert %positive, "holds only in this branch"
      %x = tensor.extract %table[%row, %c1] : tensor<3x2xf32>
      scf.yield %x : f32
    } else {
      scf.yield %pad : f32
    }
    linalg.yield %y : f32
  } -> tensor<4xf32>
  %u = vector.transfer_read %s[%c0], %pad : tensor<4xf32>, vector<4xf32>
  vector.print %u : vector<4xf32>
  return
}

{-#
  dialect_resources: {
    builtin: {
      table: "0x040000000000803F0000004000004040000080400000A0400000C040"
    }
  }
#-}
