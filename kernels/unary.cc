#include "kernels/unary.h"

#include <algorithm>

#include "kernels/convert.h"
#include "kernels/target.h"
#include "kernels/transcendental.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/unary.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `count` is a multiple of the lanes.
template <typename D, typename F>
void Map(D d, hn::TFromD<D>* values, size_t count, F f) {
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(f(hn::LoadU(d, values + i)), d, values + i);
  }
}

template <typename T>
HWY_NOINLINE void WholeVectors(const UnaryOp& op, T* values, size_t count) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V infinity = hn::Inf(d);
  const V alpha = hn::Set(d, static_cast<T>(op.alpha));
  const V beta = hn::Set(d, static_cast<T>(op.beta));
  const auto map = [&](auto f) HWY_ATTR { Map(d, values, count, f); };
  switch (op.function) {
    case Unary::kAbs:
      return map([&](V x) HWY_ATTR { return hn::Abs(x); });
    case Unary::kNeg:
      return map([&](V x) HWY_ATTR { return hn::Neg(x); });
    case Unary::kSign:
      return map([&](V x) HWY_ATTR {
        return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySignToAbs(one, x), x);
      });
    case Unary::kFloor:
      return map([&](V x) HWY_ATTR { return hn::Floor(x); });
    case Unary::kCeil:
      return map([&](V x) HWY_ATTR { return hn::Ceil(x); });
    case Unary::kRound:
      return map([&](V x) HWY_ATTR { return hn::Round(x); });
    case Unary::kReciprocal:
      // The portable target does not divide by zero.
      return map([&](V x) HWY_ATTR {
        return hn::IfThenElse(hn::Eq(x, zero), hn::CopySignToAbs(infinity, x), hn::Div(one, x));
      });
    case Unary::kSqrt:
      return map([&](V x) HWY_ATTR { return hn::Sqrt(x); });
    case Unary::kIsNan:
      return map([&](V x) HWY_ATTR { return hn::IfThenElseZero(hn::IsNaN(x), one); });
    case Unary::kIsInf:
      return map([&](V x) HWY_ATTR {
        return hn::IfThenElseZero(hn::IsInf(x), hn::IfThenElse(hn::Lt(x, zero), alpha, beta));
      });
    case Unary::kRelu:
      return map([&](V x) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(x, zero), x); });
    case Unary::kLeakyRelu:
      return map([&](V x)
                     HWY_ATTR { return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(alpha, x), x); });
    case Unary::kThresholdedRelu:
      return map([&](V x) HWY_ATTR { return hn::IfThenElseZero(hn::Gt(x, alpha), x); });
    case Unary::kHardSigmoid:
      return map([&](V x) HWY_ATTR { return hn::Clamp(hn::MulAdd(alpha, x, beta), zero, one); });
    case Unary::kHardSwish:
      return map([&](V x) HWY_ATTR {
        const V ramp = hn::MulAdd(hn::Set(d, T{1} / 6), x, hn::Set(d, T{0.5}));
        return hn::Mul(x, hn::Clamp(ramp, zero, one));
      });
    case Unary::kSoftsign:
      return map([&](V x) HWY_ATTR { return hn::Div(x, hn::Add(one, hn::Abs(x))); });
    case Unary::kClip:
      return map([&](V x) HWY_ATTR { return hn::Min(hn::Max(x, alpha), beta); });
    default:
      return ApplyTranscendental(op, absl::MakeSpan(values, count));
  }
}

// The tail goes through a buffer, so that each function is compiled once.
template <typename T>
void InPlace(const UnaryOp& op, absl::Span<T> values) {
  const hn::ScalableTag<T> d;
  const size_t rest = values.size() % hn::Lanes(d);
  const size_t whole = values.size() - rest;
  WholeVectors(op, values.data(), whole);
  if (rest == 0) return;
  T tail[hn::MaxLanes(d)] = {};
  std::copy_n(&values[whole], rest, tail);
  WholeVectors(op, tail, hn::Lanes(d));
  std::copy_n(tail, rest, &values[whole]);
}

void UnaryFloats(const UnaryOp& op, absl::Span<float> values) { InPlace(op, values); }
void UnaryDoubles(const UnaryOp& op, absl::Span<double> values) { InPlace(op, values); }

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(UnaryFloats);
HWY_EXPORT(UnaryDoubles);

void ApplyInPlace(const UnaryOp& op, absl::Span<float> values) {
  OPDIFF_DISPATCH(UnaryFloats)(op, values);
}

Tensor Apply(const UnaryOp& op, const Tensor& x) {
  Tensor y = Widen(x);
  if (y.dtype() == DType::kFloat64) {
    OPDIFF_DISPATCH(UnaryDoubles)(op, y.MutableElements<double>());
  } else {
    ApplyInPlace(op, y.MutableElements<float>());
  }
  return Narrow(y, x.dtype());
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
