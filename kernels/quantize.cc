#include "kernels/quantize.h"

#include "kernels/binary.h"
#include "kernels/blocks.h"
#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void RoundAndSaturate(DType to, const Block& block) {
  using V = hn::Vec<BlockTag<T>>;
  const BlockTag<T> d;
  const auto lowest = static_cast<T>(MinValue(to));
  const auto highest = static_cast<T>(MaxValue(to));
  MapPairs<T>(block, [&](V quotient, V zero_point) HWY_ATTR {
    return hn::Clamp(hn::Add(hn::Round(quotient), zero_point), hn::Set(d, lowest),
                     hn::Set(d, highest));
  });
}

void LevelBlock(DType from, DType to, const Block& block) {
  if (from == DType::kFloat64) return RoundAndSaturate<double>(to, block);
  RoundAndSaturate<float>(to, block);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(LevelBlock);

Tensor Quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType precision) {
  const Tensor quotient =
      Widen(Apply(Binary::kDiv, Cast(x, precision), Cast(scale, precision), x.dims()));
  Tensor levels(quotient.type());
  ForEachBlock({quotient, Cast(zero_point, quotient.dtype())}, levels, [&](const Block& block) {
    OPDIFF_DISPATCH(LevelBlock)(quotient.dtype(), zero_point.dtype(), block);
  });
  return Cast(levels, zero_point.dtype());
}

Tensor Dequantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType to) {
  const Tensor steps =
      Apply(Binary::kSub, Cast(x, DType::kFloat32), Cast(zero_point, DType::kFloat32), x.dims());
  return Narrow(Apply(Binary::kMul, steps, Widen(scale), x.dims()), to);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
