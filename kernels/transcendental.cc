#include "kernels/transcendental.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <initializer_list>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transcendental.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Must follow foreach_target.h.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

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

V All(double value) { return hn::Set(kD, static_cast<float>(value)); }

// The highest power comes first.
V Polynomial(V x, std::initializer_list<float> coefficients) {
  V sum = hn::Zero(kD);
  for (const float coefficient : coefficients) sum = hn::MulAdd(sum, x, hn::Set(kD, coefficient));
  return sum;
}

// The Maclaurin series near zero, and formula 7.1.26 of Abramowitz and Stegun beyond. Past 6 the
// result is 1.
HWY_NOINLINE V Erf(V x) {
  const V a = hn::Min(hn::Abs(x), All(6));
  const V square = hn::Mul(a, a);
  const V series = Polynomial(
      square, {1.0F / 9360, -1.0F / 1320, 1.0F / 216, -1.0F / 42, 1.0F / 10, -1.0F / 3, 1});
  const V near = hn::Mul(hn::Mul(a, All(M_2_SQRTPI)), series);
  const V t = hn::Div(All(1), hn::MulAdd(a, All(0.3275911), All(1)));
  const V p =
      Polynomial(t, {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0});
  const V far = hn::NegMulAdd(p, hn::CallExp(kD, hn::Neg(square)), All(1));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(a, All(0.5)), near, far), x);
}

// Beyond ±20 the result rounds to ±1.
V Tanh(V x) { return hn::CallTanh(kD, hn::Clamp(x, All(-20), All(20))); }

V Softplus(V x) {
  return hn::Add(hn::ZeroIfNegative(x), hn::CallLog1p(kD, hn::CallExp(kD, hn::Neg(hn::Abs(x)))));
}

// x above zero, else alpha × (exp(x / width) - 1).
V ExponentialUnit(V x, double alpha, double width) {
  const auto negative = hn::Lt(x, All(0));
  const V exponent = hn::IfThenElseZero(negative, hn::Div(x, All(width)));
  return hn::IfThenElse(negative, hn::Mul(All(alpha), hn::CallExpm1(kD, exponent)), x);
}

// x × (1 + erf) / 2.
V Gate(V x, V erf) { return hn::Mul(x, hn::MulAdd(erf, All(0.5), All(0.5))); }

// Highway's Call functions are not inlined, so each is compiled once.
V Evaluate(const UnaryOp& op, V x) {
  switch (op.function) {
    case Unary::kExp:
      return hn::CallExp(kD, x);
    case Unary::kLog:
      return hn::CallLog(kD, x);
    case Unary::kErf:
      return Erf(x);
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
      const V e = hn::CallExp(kD, hn::Abs(x));
      return hn::MulAdd(e, All(0.5), hn::Div(All(0.5), e));
    }
    case Unary::kTanh:
      return Tanh(x);
    case Unary::kAsinh:
      return hn::CallAsinh(kD, x);
    case Unary::kAcosh:
      return hn::CallAcosh(kD, x);
    case Unary::kAtanh:
      return hn::CallAtanh(kD, x);
    case Unary::kSigmoid:
      return hn::Div(All(1), hn::Add(All(1), hn::CallExp(kD, hn::Neg(x))));
    case Unary::kSelu:
      return hn::Mul(All(op.beta), ExponentialUnit(x, op.alpha, 1));
    case Unary::kCelu:
      return ExponentialUnit(x, op.alpha, op.alpha);
    case Unary::kGelu:
      return Gate(x, Erf(hn::Mul(x, All(M_SQRT1_2))));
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
void TranscendentalFloats(const UnaryOp& op, absl::Span<float> values) {
  const Range range = ValidRange(op);
  const V harmless = All(std::max(range.lo, 0.0F));
  for (size_t i = 0; i < values.size(); i += hn::Lanes(kD)) {
    const V x = hn::LoadU(kD, &values[i]);
    const auto valid = hn::And(hn::Ge(x, All(range.lo)), hn::Le(x, All(range.hi)));
    hn::StoreU(Evaluate(op, hn::IfThenElse(valid, x, harmless)), kD, &values[i]);
    if (hn::AllTrue(kD, valid)) continue;
    float arguments[hn::MaxLanes(kD)];
    hn::StoreU(x, kD, arguments);
    for (size_t lane = 0; lane < hn::Lanes(kD); ++lane) {
      double wide = arguments[lane];
      if (range.lo <= wide && wide <= range.hi) continue;
      ApplyTranscendental(op, absl::MakeSpan(&wide, 1));
      values[i + lane] = static_cast<float>(wide);
    }
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(TranscendentalFloats);

void ApplyTranscendental(const UnaryOp& op, absl::Span<float> values) {
  OPDIFF_DISPATCH(TranscendentalFloats)(op, values);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
