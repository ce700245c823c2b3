#include "kernels/unary.h"

#include <algorithm>

#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/unary.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// Must follow foreach_target.h.
#include "hwy/contrib/math/math-inl.h"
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

template <typename V>
HWY_INLINE V Clip(V x, V lo, V hi) {
  return hn::Min(hn::Max(x, lo), hi);
}

// Highway's Tanh holds for finite arguments. Beyond ±20 the result rounds to ±1 in either type.
template <typename D, typename V>
HWY_INLINE V TanhOfAny(D d, V x) {
  const auto nan = hn::IsNaN(x);
  const V finite = Clip(hn::IfThenZeroElse(nan, x), hn::Set(d, -20), hn::Set(d, 20));
  return hn::IfThenElse(nan, x, hn::Tanh(d, finite));
}

// With e = exp(-|x|), which cannot overflow, this is 1 / (1 + e) above zero and e / (1 + e) below.
template <typename D, typename V>
HWY_INLINE V Sigmoid(D d, V x) {
  const V one = hn::Set(d, 1);
  const V underflow = hn::Set(d, sizeof(hn::TFromD<D>) == 4 ? 104 : 746);
  const auto in_range = hn::Lt(hn::Abs(x), underflow);
  const V exponent = hn::IfThenElseZero(in_range, hn::Neg(hn::Abs(x)));
  const V e = hn::IfThenElseZero(in_range, hn::Exp(d, exponent));
  const V y = hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(one, e));
  return hn::IfThenElse(hn::IsNaN(x), x, y);
}

template <typename T>
HWY_NOINLINE void WholeVectors(const UnaryOp& op, T* values, size_t count) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V alpha = hn::Set(d, static_cast<T>(op.alpha));
  const V beta = hn::Set(d, static_cast<T>(op.beta));
  const auto map = [&](auto f) HWY_ATTR { Map(d, values, count, f); };
  switch (op.function) {
    case Unary::kFloor:
      return map([&](V x) HWY_ATTR { return hn::Floor(x); });
    case Unary::kRelu:
      return map([&](V x) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(x, zero), x); });
    case Unary::kLeakyRelu:
      return map([&](V x)
                     HWY_ATTR { return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(alpha, x), x); });
    case Unary::kTanh:
      return map([&](V x) HWY_ATTR { return TanhOfAny(d, x); });
    case Unary::kSigmoid:
      return map([&](V x) HWY_ATTR { return Sigmoid(d, x); });
    case Unary::kHardSigmoid:
      return map([&](V x) HWY_ATTR { return Clip(hn::MulAdd(alpha, x, beta), zero, one); });
    case Unary::kClip:
      return map([&](V x) HWY_ATTR { return Clip(x, alpha, beta); });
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
