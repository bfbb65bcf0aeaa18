// Integer operations of the driver, on vectors of bytes.

func.func @main() {
  %a = arith.constant dense<[-128, -7, 7, 100, 0, -1]> : vector<6xi8>
  %b = arith.constant dense<[3, 2, -2, 100, 5, -1]> : vector<6xi8>
  %n = arith.constant dense<[1, 2, 3, 7, 0, 4]> : vector<6xi8>
  %addi = arith.addi %a, %b : vector<6xi8>
  vector.print %addi : vector<6xi8>
  %subi = arith.subi %a, %b : vector<6xi8>
  vector.print %subi : vector<6xi8>
  %muli = arith.muli %a, %b : vector<6xi8>
  vector.print %muli : vector<6xi8>
  %divsi = arith.divsi %a, %b : vector<6xi8>
  vector.print %divsi : vector<6xi8>
  %divui = arith.divui %a, %b : vector<6xi8>
  vector.print %divui : vector<6xi8>
  %floordivsi = arith.floordivsi %a, %b : vector<6xi8>
  vector.print %floordivsi : vector<6xi8>
  %ceildivsi = arith.ceildivsi %a, %b : vector<6xi8>
  vector.print %ceildivsi : vector<6xi8>
  %ceildivui = arith.ceildivui %a, %b : vector<6xi8>
  vector.print %ceildivui : vector<6xi8>
  %remsi = arith.remsi %a, %b : vector<6xi8>
  vector.print %remsi : vector<6xi8>
  %remui = arith.remui %a, %b : vector<6xi8>
  vector.print %remui : vector<6xi8>
  %maxsi = arith.maxsi %a, %b : vector<6xi8>
  vector.print %maxsi : vector<6xi8>
  %minsi = arith.minsi %a, %b : vector<6xi8>
  vector.print %minsi : vector<6xi8>
  %maxui = arith.maxui %a, %b : vector<6xi8>
  vector.print %maxui : vector<6xi8>
  %minui = arith.minui %a, %b : vector<6xi8>
  vector.print %minui : vector<6xi8>
  %andi = arith.andi %a, %b : vector<6xi8>
  vector.print %andi : vector<6xi8>
  %ori = arith.ori %a, %b : vector<6xi8>
  vector.print %ori : vector<6xi8>
  %xori = arith.xori %a, %b : vector<6xi8>
  vector.print %xori : vector<6xi8>
  %shli = arith.shli %a, %n : vector<6xi8>
  vector.print %shli : vector<6xi8>
  %shrsi = arith.shrsi %a, %n : vector<6xi8>
  vector.print %shrsi : vector<6xi8>
  %shrui = arith.shrui %a, %n : vector<6xi8>
  vector.print %shrui : vector<6xi8>
  %eq = arith.cmpi eq, %a, %b : vector<6xi8>
  vector.print %eq : vector<6xi1>
  %ne = arith.cmpi ne, %a, %b : vector<6xi8>
  vector.print %ne : vector<6xi1>
  %slt = arith.cmpi slt, %a, %b : vector<6xi8>
  vector.print %slt : vector<6xi1>
  %sle = arith.cmpi sle, %a, %b : vector<6xi8>
  vector.print %sle : vector<6xi1>
  %sgt = arith.cmpi sgt, %a, %b : vector<6xi8>
  vector.print %sgt : vector<6xi1>
  %sge = arith.cmpi sge, %a, %b : vector<6xi8>
  vector.print %sge : vector<6xi1>
  %ult = arith.cmpi ult, %a, %b : vector<6xi8>
  vector.print %ult : vector<6xi1>
  %ule = arith.cmpi ule, %a, %b : vector<6xi8>
  vector.print %ule : vector<6xi1>
  %ugt = arith.cmpi ugt, %a, %b : vector<6xi8>
  vector.print %ugt : vector<6xi1>
  %uge = arith.cmpi uge, %a, %b : vector<6xi8>
  vector.print %uge : vector<6xi1>
  %abs = math.absi %a : vector<6xi8>
  %wide = arith.extsi %slt : vector<6xi1> to vector<6xi32>
  %odd = arith.trunci %a : vector<6xi8> to vector<6xi1>
  %carry = arith.addi %odd, %slt : vector<6xi1>
  vector.print %abs : vector<6xi8>
  vector.print %wide : vector<6xi32>
  vector.print %odd : vector<6xi1>
  vector.print %carry : vector<6xi1>
  return
}
