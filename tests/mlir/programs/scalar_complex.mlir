// Complex operations of the driver.

func.func @main() {
  %f32_0_5 = arith.constant 0.5 : f32
  %f32_m2 = arith.constant -2.0 : f32
  %a = complex.create %f32_0_5, %f32_m2 : complex<f32>
  %b = complex.constant [3.0 : f32, 1.0 : f32] : complex<f32>
  %neg = complex.neg %a : complex<f32>
  %neg_re = complex.re %neg : complex<f32>
  %neg_im = complex.im %neg : complex<f32>
  vector.print %neg_re : f32
  vector.print %neg_im : f32
  %conj = complex.conj %a : complex<f32>
  %conj_re = complex.re %conj : complex<f32>
  %conj_im = complex.im %conj : complex<f32>
  vector.print %conj_re : f32
  vector.print %conj_im : f32
  %exp = complex.exp %a : complex<f32>
  %exp_re = complex.re %exp : complex<f32>
  %exp_im = complex.im %exp : complex<f32>
  vector.print %exp_re : f32
  vector.print %exp_im : f32
  %log = complex.log %a : complex<f32>
  %log_re = complex.re %log : complex<f32>
  %log_im = complex.im %log : complex<f32>
  vector.print %log_re : f32
  vector.print %log_im : f32
  %sin = complex.sin %a : complex<f32>
  %sin_re = complex.re %sin : complex<f32>
  %sin_im = complex.im %sin : complex<f32>
  vector.print %sin_re : f32
  vector.print %sin_im : f32
  %tanh = complex.tanh %a : complex<f32>
  %tanh_re = complex.re %tanh : complex<f32>
  %tanh_im = complex.im %tanh : complex<f32>
  vector.print %tanh_re : f32
  vector.print %tanh_im : f32
  %mul = complex.mul %a, %b : complex<f32>
  %mul_re = complex.re %mul : complex<f32>
  %mul_im = complex.im %mul : complex<f32>
  vector.print %mul_re : f32
  vector.print %mul_im : f32
  %div = complex.div %a, %b : complex<f32>
  %div_re = complex.re %div : complex<f32>
  %div_im = complex.im %div : complex<f32>
  vector.print %div_re : f32
  vector.print %div_im : f32
  return
}
