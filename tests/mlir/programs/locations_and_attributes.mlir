// Neither changes what a program does, whatever an attribute is called.

#start = loc("model (1).py":3:1)
module @model attributes {torch.debug_module_name = "Net", my.loops = #llvm.loop_annotation<unroll = <disable = true>>} {
  func.func @twice(%x: i32 {my.note = @a::@b} loc("x")) -> (i32 {my.set = affine_set<(i) : (i >= 0)>}) {
    %r = arith.addi %x, %x {result = {}, operands = (i32) -> i32, "with space"} : i32 loc(fused<"a)">[#start, unknown])
    return {common = unit} %r : i32 loc(callsite("twice"("a.py":1:2 to 3:4) at #start))
  } loc(#start)
  func.func @main() {
    %c1 = arith.constant {truth = 1} 1 : i32
    %c9 = "arith.constant"() <{value = 9 : i32}> : () -> i32 loc(unknown)
    %r = scf.while (%i = %c1) : (i32) -> i32 {
      %go = "arith.cmpi"(%i, %c9) <{predicate = 2 : i64}> : (i32, i32) -> i1
      scf.condition(%go) {values = array<i64: 1>} %i : i32
    } do {
    ^bb0(%j: i32 loc(#later)):
      %next = func.call @twice(%j) {arguments = dense<1> : vector<2xi8>} : (i32) -> i32
      scf.yield %next : i32
    } attributes {"Emitted from" = "linalg.generic", carried_names = 3}
    %yes = arith.constant true
    scf.if %yes {
      vector.print %r : i32
      vector.print str "loc(here) {-# is text\n"
    } {otherwise}
    return
  }
} loc(unknown)
#later = loc("model.py":4:1)
