// Float operations of the driver, nan included.

func.func @main() {
  %a = arith.constant dense<[0.5, -2.5, 3.0, 0x7FC00000]> : vector<4xf32>
  %b = arith.constant dense<[0.75, -2.5, 2.0, 1.0]> : vector<4xf32>
  %x = arith.constant dense<[0.25, 0.5, 1.5, 2.5]> : vector<4xf32>
  %oeq = arith.cmpf oeq, %a, %b : vector<4xf32>
  vector.print %oeq : vector<4xi1>
  %one = arith.cmpf one, %a, %b : vector<4xf32>
  vector.print %one : vector<4xi1>
  %olt = arith.cmpf olt, %a, %b : vector<4xf32>
  vector.print %olt : vector<4xi1>
  %ole = arith.cmpf ole, %a, %b : vector<4xf32>
  vector.print %ole : vector<4xi1>
  %ogt = arith.cmpf ogt, %a, %b : vector<4xf32>
  vector.print %ogt : vector<4xi1>
  %oge = arith.cmpf oge, %a, %b : vector<4xf32>
  vector.print %oge : vector<4xi1>
  %ord = arith.cmpf ord, %a, %b : vector<4xf32>
  vector.print %ord : vector<4xi1>
  %ueq = arith.cmpf ueq, %a, %b : vector<4xf32>
  vector.print %ueq : vector<4xi1>
  %une = arith.cmpf une, %a, %b : vector<4xf32>
  vector.print %une : vector<4xi1>
  %ult = arith.cmpf ult, %a, %b : vector<4xf32>
  vector.print %ult : vector<4xi1>
  %ule = arith.cmpf ule, %a, %b : vector<4xf32>
  vector.print %ule : vector<4xi1>
  %ugt = arith.cmpf ugt, %a, %b : vector<4xf32>
  vector.print %ugt : vector<4xi1>
  %uge = arith.cmpf uge, %a, %b : vector<4xf32>
  vector.print %uge : vector<4xi1>
  %uno = arith.cmpf uno, %a, %b : vector<4xf32>
  vector.print %uno : vector<4xi1>
  %maximumf = arith.maximumf %a, %b : vector<4xf32>
  vector.print %maximumf : vector<4xf32>
  %minimumf = arith.minimumf %a, %b : vector<4xf32>
  vector.print %minimumf : vector<4xf32>
  %maxnumf = arith.maxnumf %a, %b : vector<4xf32>
  vector.print %maxnumf : vector<4xf32>
  %minnumf = arith.minnumf %a, %b : vector<4xf32>
  vector.print %minnumf : vector<4xf32>
  %round = math.round %x : vector<4xf32>
  vector.print %round : vector<4xf32>
  %roundeven = math.roundeven %x : vector<4xf32>
  vector.print %roundeven : vector<4xf32>
  %trunc = math.trunc %x : vector<4xf32>
  vector.print %trunc : vector<4xf32>
  %rsqrt = math.rsqrt %x : vector<4xf32>
  vector.print %rsqrt : vector<4xf32>
  %exp2 = math.exp2 %x : vector<4xf32>
  vector.print %exp2 : vector<4xf32>
  %log2 = math.log2 %x : vector<4xf32>
  vector.print %log2 : vector<4xf32>
  %log10 = math.log10 %x : vector<4xf32>
  vector.print %log10 : vector<4xf32>
  %atan = math.atan %x : vector<4xf32>
  vector.print %atan : vector<4xf32>
  %sinh = math.sinh %x : vector<4xf32>
  vector.print %sinh : vector<4xf32>
  %erf = math.erf %x : vector<4xf32>
  vector.print %erf : vector<4xf32>
  %powf = math.powf %x, %b fastmath<none> : vector<4xf32>
  vector.print %powf : vector<4xf32>
  %copysign = math.copysign %x, %b fastmath<none> : vector<4xf32>
  vector.print %copysign : vector<4xf32>
  %atan2 = math.atan2 %x, %b fastmath<none> : vector<4xf32>
  vector.print %atan2 : vector<4xf32>
  %remf = arith.remf %x, %b fastmath<none> : vector<4xf32>
  vector.print %remf : vector<4xf32>
  %whole = arith.fptosi %b : vector<4xf32> to vector<4xi16>
  %bits = vector.bitcast %x : vector<4xf32> to vector<4xi32>
  %total = vector.reduction <add>, %x : vector<4xf32> into f32
  %third = vector.extract %x[2] : f32 from vector<4xf32>
  vector.print %whole : vector<4xi16>
  vector.print %bits : vector<4xi32>
  vector.print %total : f32
  vector.print %third : f32
  return
}
