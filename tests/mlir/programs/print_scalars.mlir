// Every kind of number, literal and punctuation mark.

func.func @main() {
  %v0 = arith.constant dense<[2., -0.0, 0.3, 7654321.0, 2.5e-7, 1.0e999, 0xFFF0000000000000, 0x7FF8000000000000]> : vector<8xf64>
  vector.print %v0 : vector<8xf64>
  %v1 = arith.constant dense<[[1, 200], [-3, 4]]> : vector<2x2xi8>
  vector.print %v1 : vector<2x2xi8>
  %v2 = arith.constant dense<[true, false]> : vector<2xi1>
  vector.print %v2 : vector<2xi1>
  %v3 = arith.constant -2 : index
  vector.print %v3 : index
  %v4 = arith.constant 0.3 : f16
  vector.print %v4 : f16
  %v5 = arith.constant 0.3 : bf16
  vector.print %v5 : bf16
  %v6 = arith.constant 0xFFC00000 : f32
  vector.print %v6 : f32
  %v7 = arith.constant dense<4.5> : vector<f32>
  vector.print %v7 : vector<f32>
  %v8 = arith.constant 0xFF : i16
  vector.print %v8 : i16
  %v9 = arith.constant dense<"0x0100000002000000"> : vector<2xi32>
  vector.print %v9 : vector<2xi32>
  %yes = arith.constant true
  vector.print str "tab\there // no comment\0A"
  vector.print punctuation <open>
  vector.print %yes : i1 punctuation <comma>
  vector.print %v3 : index punctuation <close>
  vector.print
  return
}
