// Recursion, loops with several values, and branches.

func.func @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %done = arith.cmpi sle, %n, %one : i64
  %r = scf.if %done -> i64 {
    scf.yield %one : i64
  } else {
    %m = arith.subi %n, %one : i64
    %f = func.call @factorial(%m) : (i64) -> i64
    %p = arith.muli %n, %f : i64
    scf.yield %p : i64
  }
  return %r : i64
}

func.func @main() {
  %i64_25 = arith.constant 25 : i64
  %f = call @factorial(%i64_25) : (i64) -> i64
  vector.print %f : i64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c20 = arith.constant 20 : index
  %pair:2 = scf.for %i = %c0 to %c20 step %c2 iter_args(%a = %c0, %b = %c1) -> (index, index) {
    %sum = arith.addi %a, %b : index
    scf.yield %b, %sum : index, index
  }
  %last = scf.while (%n = %pair#1) : (index) -> index {
    %more = arith.cmpi ugt, %n, %c2 : index
    scf.condition(%more) %n : index
  } do {
  ^bb0(%n: index):
    vector.print %n : index
    %half = arith.divui %n, %c2 : index
    scf.yield %half : index
  }
  vector.print %last : index
  return
}
