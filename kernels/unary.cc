#include "kernels/unary.h"

#include <algorithm>

#include "kernels/blocks.h"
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

template <typename T>
void UnaryAs(const UnaryOp& op, const Block& block) {
  const T* from = block.in<T>(0);
  T* to = block.out<T>();
  const size_t count = block.count;
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  const V infinity = hn::Inf(d);
  const V alpha = hn::Set(d, static_cast<T>(op.alpha));
  const V beta = hn::Set(d, static_cast<T>(op.beta));
  const auto map = [&](auto f) HWY_ATTR {
    for (size_t i = 0; i < count; i += hn::Lanes(d))
      hn::StoreU(f(hn::LoadU(d, from + i)), d, to + i);
  };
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
      if constexpr (sizeof(T) == 4) {
        ApplyTranscendental(op, from, to, count);
      } else {
        ApplyTranscendental(op, absl::MakeSpan(to, std::copy_n(from, count, to)));
      }
  }
}

void UnaryBlock(const UnaryOp& op, DType dtype, const Block& block) {
  (dtype == DType::kFloat64 ? UnaryAs<double> : UnaryAs<float>)(op, block);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(UnaryBlock);

void ApplyToFloats(const UnaryOp& op, const float* from, float* to, size_t count) {
  OPDIFF_DISPATCH(UnaryBlock)(op, DType::kFloat32, {{from}, to, count});
}

Tensor Apply(const UnaryOp& op, const Tensor& x) {
  Tensor y = Tensor::Unwritten(x.type());
  ForEachWideBlock({&x, 1}, y,
                   [&](const Block& block) { OPDIFF_DISPATCH(UnaryBlock)(op, x.dtype(), block); });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
