#include "kernels/transcendental.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transcendental.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Must follow foreach_target.h.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr D kD;

// exp(±x) is a normal float up to here.
constexpr float kExpReach = 87;

struct Range {
  float lo;
  float hi;
};

// The arguments for which Evaluate holds. NaN is never among them.
Range ValidRange(const UnaryOp& op) {
  switch (op.function) {
    case Unary::kLog:
      return {FLT_MIN, FLT_MAX};
    case Unary::kSin:
    case Unary::kCos:
    case Unary::kTan:
      return {-1000, 1000};
    case Unary::kAsin:
    case Unary::kAcos:
    case Unary::kAtanh:
      return {-1 + FLT_EPSILON, 1 - FLT_EPSILON};
    case Unary::kAcosh:
      return {1, FLT_MAX};
    case Unary::kErf:
    case Unary::kAtan:
    case Unary::kTanh:
    case Unary::kAsinh:
      return {-FLT_MAX, FLT_MAX};
    case Unary::kCelu:
      return {-kExpReach * std::fabs(static_cast<float>(op.alpha)), FLT_MAX};
    default:
      return {-kExpReach, kExpReach};
  }
}

// Erf and Tanh are x P(x²) / Q(x²), fitted for the least relative error up to where the result
// rounds to 1. They are within 3.5 and 2.6 ULPs.
template <typename X, size_t kCount>
HWY_INLINE X OddRatio(const X& x, float reach, const float (&p)[kCount], const float (&q)[kCount]) {
  const X a = Step([=](V v) HWY_ATTR { return hn::Clamp(v, All(-reach), All(reach)); }, x);
  const X square = Step([](V v) HWY_ATTR { return hn::Mul(v, v); }, a);
  const X above =
      Step([](V v, V sum) HWY_ATTR { return hn::Mul(v, sum); }, a, Polynomial(square, p));
  return Step([](V v, V below) HWY_ATTR { return hn::Div(v, below); }, above,
              Polynomial(square, q));
}

template <typename X>
HWY_INLINE X Erf(const X& x) {
  return OddRatio(
      x, 3.92F,
      {2.05008496e-6F, 0.000284883427F, 0.00376564148F, 0.0527487993F, 0.190407023F, 1.12837911F},
      {3.80917263e-5F, 0.00116254168F, 0.0149692651F, 0.114109345F, 0.502076566F, 1});
}

template <typename X>
HWY_INLINE X Tanh(const X& x) {
  return OddRatio(x, 9, {1.33546871e-8F, 2.06091026e-5F, 0.0034955896F, 0.133810267F, 1},
                  {7.77656965e-7F, 0.000328563707F, 0.0258769877F, 0.467143416F, 1});
}

V Softplus(V x) {
  return hn::Add(hn::ZeroIfNegative(x), hn::CallLog1p(kD, QuickExp(hn::Neg(hn::Abs(x)))));
}

// x above zero, else alpha × (exp(x / width) - 1).
V ExponentialUnit(V x, double alpha, double width) {
  const auto negative = hn::Lt(x, All(0));
  const V exponent = hn::IfThenElseZero(negative, hn::Div(x, All(width)));
  return hn::IfThenElse(negative, hn::Mul(All(alpha), hn::CallExpm1(kD, exponent)), x);
}

// x × (1 + erf) / 2.
V Gate(V x, V erf) { return hn::Mul(x, hn::MulAdd(erf, All(0.5), All(0.5))); }

// The less common functions. Highway's Call functions are not inlined, so each is compiled once.
V Evaluate(const UnaryOp& op, V x) {
  switch (op.function) {
    case Unary::kLog:
      return hn::CallLog(kD, x);
    case Unary::kSin:
      return hn::CallSin(kD, x);
    case Unary::kCos:
      return hn::CallCos(kD, x);
    case Unary::kTan:
      return hn::Div(hn::CallSin(kD, x), hn::CallCos(kD, x));
    case Unary::kAsin:
      return hn::CallAsin(kD, x);
    case Unary::kAcos:
      return hn::CallAcos(kD, x);
    case Unary::kAtan:
      return hn::CallAtan(kD, x);
    case Unary::kSinh:
      return hn::CallSinh(kD, x);
    case Unary::kCosh: {
      const V e = QuickExp(hn::Abs(x));
      return hn::MulAdd(e, All(0.5), hn::Div(All(0.5), e));
    }
    case Unary::kAsinh:
      return hn::CallAsinh(kD, x);
    case Unary::kAcosh:
      return hn::CallAcosh(kD, x);
    case Unary::kAtanh:
      return hn::CallAtanh(kD, x);
    case Unary::kSelu:
      return hn::Mul(All(op.beta), ExponentialUnit(x, op.alpha, 1));
    case Unary::kCelu:
      return ExponentialUnit(x, op.alpha, op.alpha);
    case Unary::kGeluByTanh: {
      const V cubic = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), All(0.044715), All(1)));
      return Gate(x, Tanh(hn::Mul(cubic, All(M_2_SQRTPI * M_SQRT1_2))));
    }
    case Unary::kSoftplus:
      return Softplus(x);
    case Unary::kMish:
      return hn::Mul(x, Tanh(Softplus(x)));
    default:
      return hn::NaN(kD);
  }
}

// The rare lanes outside the valid range go to the C library.
HWY_NOINLINE void Mend(const UnaryOp& op, Range range, const float* from, float* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    double wide = from[i];
    if (range.lo <= wide && wide <= range.hi) continue;
    ApplyTranscendental(op, absl::MakeSpan(&wide, 1));
    to[i] = static_cast<float>(wide);
  }
}

// `f` is harmless on any argument, and its range is symmetric.
template <typename F>
HWY_NOINLINE void MapBundles(const UnaryOp& op, const float* from, float* to, size_t count, F f) {
  // As integers, magnitudes keep their order, and NaN is the greatest.
  const hn::RebindToSigned<D> bits;
  auto greatest = hn::Zero(bits);
  for (size_t i = 0; i < count; i += Bundle::kVectors * Bundle::kLanes) {
    const Bundle x = Bundle::Load(from + i);
    for (const V v : x.vectors) greatest = hn::Max(greatest, hn::BitCast(bits, hn::Abs(v)));
    f(x).Store(to + i);
  }
  const Range range = ValidRange(op);
  if (hn::ReduceMax(bits, greatest) > std::bit_cast<int32_t>(range.hi))
    Mend(op, range, from, to, count);
}

void MapVectors(const UnaryOp& op, const float* from, float* to, size_t count) {
  const Range range = ValidRange(op);
  const V harmless = All(std::max(range.lo, 0.0F));
  for (size_t i = 0; i < count; i += hn::Lanes(kD)) {
    const V x = hn::LoadU(kD, from + i);
    const auto valid = hn::And(hn::Ge(x, All(range.lo)), hn::Le(x, All(range.hi)));
    hn::StoreU(Evaluate(op, hn::IfThenElse(valid, x, harmless)), kD, to + i);
    if (!hn::AllTrue(kD, valid)) Mend(op, range, from + i, to + i, hn::Lanes(kD));
  }
}

void TranscendentalFloats(const UnaryOp& op, const float* from, float* to, size_t count) {
  const auto map = [&](auto f) HWY_ATTR { MapBundles(op, from, to, count, f); };
  switch (op.function) {
    case Unary::kExp:
      return map([](const Bundle& x) HWY_ATTR { return QuickExp(x); });
    case Unary::kErf:
      return map([](const Bundle& x) HWY_ATTR { return Erf(x); });
    case Unary::kTanh:
      return map([](const Bundle& x) HWY_ATTR { return Tanh(x); });
    case Unary::kSigmoid:
      return map([](const Bundle& x) HWY_ATTR {
        return Step([](V e) HWY_ATTR { return hn::Div(e, hn::Add(All(1), e)); }, QuickExp(x));
      });
    case Unary::kGelu:
      return map([](const Bundle& x) HWY_ATTR {
        return Step(Gate, x, Erf(Step([](V v) HWY_ATTR { return hn::Mul(v, All(M_SQRT1_2)); }, x)));
      });
    default:
      return MapVectors(op, from, to, count);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(TranscendentalFloats);

void ApplyTranscendental(const UnaryOp& op, const float* from, float* to, size_t count) {
  OPDIFF_DISPATCH(TranscendentalFloats)(op, from, to, count);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
