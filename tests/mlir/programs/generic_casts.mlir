// Casts read an integer as signed or unsigned.

#SV = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>

#unsigned = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#bytes = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

#bits = {
  indexing_maps = [
    affine_map<(i) -> (i)>,
    affine_map<(i) -> (i)>
  ],
  iterator_types = ["parallel"]
}

func.func @main() {
  %u_dense = arith.constant dense<[0, 300, 0, -25, 0, 0, 1065353216, 7]> : tensor<8xi32>
  %u = sparse_tensor.convert %u_dense : tensor<8xi32> to tensor<8xi32, #SV>
  %unsigned_out = arith.constant dense<0.0> : tensor<8xf32>
  %unsigned = linalg.generic #unsigned
    ins(%u : tensor<8xi32, #SV>)
    outs(%unsigned_out : tensor<8xf32>) {
  ^bb0(%x: i32, %acc: f32):
    %r = arith.uitofp %x : i32 to f32
    linalg.yield %r : f32
  } -> tensor<8xf32>
  %bytes_out = arith.constant dense<0> : tensor<8xi64>
  %bytes = linalg.generic #bytes
    ins(%u : tensor<8xi32, #SV>)
    outs(%bytes_out : tensor<8xi64>) {
  ^bb0(%x: i32, %acc: i64):
    %a = arith.trunci %x : i32 to i8
    %b = arith.extui %a : i8 to i64
    %c = arith.extsi %a : i8 to i64
    %r = arith.addi %b, %c : i64
    linalg.yield %r : i64
  } -> tensor<8xi64>
  %bits_out = arith.constant dense<0> : tensor<8xi32>
  %bits = linalg.generic #bits
    ins(%u : tensor<8xi32, #SV>)
    outs(%bits_out : tensor<8xi32>) {
  ^bb0(%x: i32, %acc: i32):
    %a = arith.sitofp %x : i32 to f64
    %b = arith.truncf %a : f64 to f32
    %r = arith.bitcast %b : f32 to i32
    linalg.yield %r : i32
  } -> tensor<8xi32>
  %c0 = arith.constant 0 : index
  %f32_0 = arith.constant 0.0 : f32
  %unsigned_v = vector.transfer_read %unsigned[%c0], %f32_0 : tensor<8xf32>, vector<8xf32>
  vector.print %unsigned_v : vector<8xf32>
  %i64_0 = arith.constant 0 : i64
  %bytes_v = vector.transfer_read %bytes[%c0], %i64_0 : tensor<8xi64>, vector<8xi64>
  vector.print %bytes_v : vector<8xi64>
  %i32_0 = arith.constant 0 : i32
  %bits_v = vector.transfer_read %bits[%c0], %i32_0 : tensor<8xi32>, vector<8xi32>
  vector.print %bits_v : vector<8xi32>
  return
}
