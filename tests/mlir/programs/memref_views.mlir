// A subview shares memory, and a copy does not.

func.func private @printF32(f32)

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %m = memref.alloc() : memref<2x3xindex>
  %copy = memref.alloc() : memref<2x3xindex>
  scf.parallel (%i, %j) = (%c0, %c0) to (%c2, %c3) step (%c1, %c1) {
    %n = arith.addi %i, %j : index
    memref.store %n, %m[%i, %j] : memref<2x3xindex>
  }
  memref.copy %m, %copy : memref<2x3xindex> to memref<2x3xindex>
  %column = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x3xindex> to memref<2xindex, strided<[3], offset: 1>>
  scf.for %i = %c0 to %c2 step %c1 {
    %old = memref.load %column[%i] : memref<2xindex, strided<[3], offset: 1>>
    %n = arith.index_cast %old : index to i64
    %x = arith.sitofp %n : i64 to f32
    func.call @printF32(%x) : (f32) -> ()
    vector.print punctuation <comma>
    memref.store %c3, %column[%i] : memref<2xindex, strided<[3], offset: 1>>
  }
  vector.print punctuation <newline>
  %m_v = vector.transfer_read %m[%c0, %c0], %c0 : memref<2x3xindex>, vector<2x3xindex>
  vector.print %m_v : vector<2x3xindex>
  %copy_v = vector.transfer_read %copy[%c0, %c0], %c0 : memref<2x3xindex>, vector<2x3xindex>
  vector.print %copy_v : vector<2x3xindex>
  return
}
