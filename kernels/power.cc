#include "kernels/power.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "kernels/blocks.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/power.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

using Doubles = Vector<double>;
constexpr hn::ScalableTag<double> kDouble;
constexpr hn::Rebind<float, hn::ScalableTag<double>> kFloat;
constexpr hn::Rebind<int32_t, hn::ScalableTag<double>> kWhole;

HWY_INLINE Doubles All(double value) { return hn::Set(kDouble, value); }

// Of a positive normal number, with a relative error under 1e-10.
HWY_INLINE Doubles Log2(hn::Vec<decltype(kFloat)> x) {
  // x is m × 2^e, with m between √½ and √2.
  const auto bits = hn::BitCast(kWhole, x);
  const auto e = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(kWhole, 0x3f3504f3)));
  const Doubles m =
      hn::PromoteTo(kDouble, hn::BitCast(kFloat, hn::Sub(bits, hn::ShiftLeft<23>(e))));
  // ln m is 2 artanh s.
  const Doubles s = hn::Div(hn::Sub(m, All(1)), hn::Add(m, All(1)));
  const Doubles square = hn::Mul(s, s);
  Doubles series = All(2 * std::numbers::log2e / 11);
  HWY_UNROLL(5)
  for (int n = 9; n > 0; n -= 2)
    series = hn::MulAdd(series, square, All(2 * std::numbers::log2e / n));
  return hn::MulAdd(s, series, hn::PromoteTo(kDouble, e));
}

// Within ±1000, with a relative error under 1e-8.
HWY_INLINE Doubles Exp2(Doubles t) {
  // The sum rounds t to a whole number n, and holds the biased exponent of 2^n in its low bits.
  constexpr double kShift = 0x1.8p52 + 1023;
  const Doubles shifted = hn::Add(t, All(kShift));
  const Doubles r = hn::Mul(hn::Sub(t, hn::Sub(shifted, All(kShift))), All(std::numbers::ln2));
  Doubles series = All(1.0 / 5040);
  HWY_UNROLL(7)
  for (const double factorial : {720, 120, 24, 6, 2, 1, 1})
    series = hn::MulAdd(series, r, All(1 / factorial));
  return hn::Mul(
      series,
      hn::BitCast(kDouble, hn::ShiftLeft<52>(hn::BitCast(hn::ScalableTag<uint64_t>(), shifted))));
}

// The vectors take a positive normal base with a normal result, and the C library all else.
void PowerBlock(const Block& block) {
  static_assert(kBlockMultiple == 64, "one bit for each element");
  const float* x = block.in<float>(0);
  const float* y = block.in<float>(1);
  auto* to = block.out<float>();
  // Two short loops, whose iterations overlap in the processor better than those of a long one.
  for (size_t first = 0, count = block.count; first < count; first += kBlockMultiple) {
    HWY_ALIGN double exponents[kBlockMultiple];
    uint64_t done = 0;
    for (size_t i = 0; i < kBlockMultiple; i += hn::Lanes(kDouble)) {
      const auto base = hn::LoadU(kFloat, x + first + i);
      const Doubles t =
          hn::Mul(hn::PromoteTo(kDouble, hn::LoadU(kFloat, y + first + i)), Log2(base));
      const Doubles wide = hn::PromoteTo(kDouble, base);
      const auto plain = hn::And(hn::Lt(hn::Abs(t), All(126)),
                                 hn::And(hn::Ge(wide, All(FLT_MIN)), hn::Le(wide, All(FLT_MAX))));
      hn::Store(hn::IfThenElseZero(plain, t), kDouble, exponents + i);
      done |= hn::BitsFromMask(kDouble, plain) << i;
    }
    for (size_t i = 0; i < kBlockMultiple; i += hn::Lanes(kDouble)) {
      hn::StoreU(hn::DemoteTo(kFloat, Exp2(hn::Load(kDouble, exponents + i))), kFloat,
                 to + first + i);
    }
    for (uint64_t rest = ~done; rest != 0; rest &= rest - 1) {
      const size_t i = first + std::countr_zero(rest);
      to[i] = std::pow(x[i], y[i]);
    }
  }
}

void CubeBlock(const Block& block) {
  const BlockTag<float> d;
  const float* x = block.in<float>(0);
  auto* to = block.out<float>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    const auto base = hn::LoadU(d, x + i);
    hn::StoreU(hn::Mul(hn::Mul(base, base), base), d, to + i);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(PowerBlock);
HWY_EXPORT(CubeBlock);

Tensor FloatPower(const Tensor& base, const Tensor& exponent, const Dims& dims) {
  Tensor y = Tensor::Unwritten({base.dtype(), dims});
  if (exponent.size() == 1 && exponent.Float(0) == 3) {
    ForEachWideBlock({&base, 1}, y, [](const Block& block) { OPDIFF_DISPATCH(CubeBlock)(block); });
  } else {
    ForEachWideBlock({base, exponent}, y,
                     [](const Block& block) { OPDIFF_DISPATCH(PowerBlock)(block); });
  }
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
