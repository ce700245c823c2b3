#include "kernels/fixed_point.h"

#include "kernels/blocks.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fixed_point.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

void ShiftBlock(bool nearest, const Block& block) {
  using V = hn::Vec<BlockTag<int64_t>>;
  const BlockTag<int64_t> d;
  MapPairs<int64_t>(block, [&](V x, V shift) HWY_ATTR {
    const V by = hn::And(shift, hn::Set(d, 63));
    // The last bit to leave is the carry. A shift of 0 finds the 0 that doubling put in.
    const V carry = hn::And(hn::Shr(hn::Add(x, x), by), hn::Set(d, nearest ? 1 : 0));
    return hn::Add(hn::Shr(x, by), carry);
  });
}

void LeadingZerosBlock(const Block& block) {
  const BlockTag<uint32_t> d;
  for (size_t i = 0; i < block.count; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, block.in<uint32_t>(0) + i);
    hn::StoreU(hn::LeadingZeroCount(x), d, block.out<uint32_t>() + i);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(ShiftBlock);
HWY_EXPORT(LeadingZerosBlock);

Tensor Shift(bool nearest, const Tensor& x, const Tensor& shift, const Dims& dims) {
  Tensor y(DType::kInt64, dims);
  ForEachBlock({x, shift}, y,
               [&](const Block& block) { OPDIFF_DISPATCH(ShiftBlock)(nearest, block); });
  return y;
}

}  // namespace

Tensor ShiftDown(const Tensor& x, const Tensor& shift, const Dims& dims) {
  return Shift(/*nearest=*/false, x, shift, dims);
}

Tensor ShiftToNearest(const Tensor& x, const Tensor& shift, const Dims& dims) {
  return Shift(/*nearest=*/true, x, shift, dims);
}

Tensor CountLeadingZeros(const Tensor& x) {
  Tensor y(x.type());
  ForEachBlock({x}, y, [](const Block& block) { OPDIFF_DISPATCH(LeadingZerosBlock)(block); });
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
