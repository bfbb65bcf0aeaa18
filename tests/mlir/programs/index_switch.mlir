// A switch in the driver, in a compiled loop and in a kernel.

func.func @choose(%n: index) -> i08 {
  %r = scf.index_switch %n -> i8
  case 1 {
    %one = arith.constant 10 : i8
    scf.yield %one : i8
  }
  case 3 {
    %three = arith.constant 30 : i8
    scf.yield %three : i8
  }
  default {
    %other = arith.constant 1 : i8
    scf.yield %other : i8
  }
  return %r : i8
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0 : i8
  %first = call @choose(%c1) : (index) -> i8
  vector.print %first : i8
  %total = scf.for %i = %c0 to %c5 step %c1 iter_args(%sum = %zero) -> i8 {
    %term = func.call @choose(%i) : (index) -> i8
    %next = arith.addi %sum, %term : i8
    scf.yield %next : i8
  }
  vector.print %total : i8
  %table = tensor.generate {
  ^bb0(%i: index):
    %r = scf.index_switch %i -> i8
    case 2 { scf.yield %first : i8 }
    default { scf.yield %total : i8 }
    tensor.yield %r : i8
  } : tensor<4xi8>
  %v = vector.transfer_read %table[%c0], %zero : tensor<4xi8>, vector<4xi8>
  vector.print %v : vector<4xi8>
  return
}
