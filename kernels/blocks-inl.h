// Vector loops over a Block. Included once for each SIMD target.
#if defined(OPDIFF_KERNELS_BLOCKS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDIFF_KERNELS_BLOCKS_INL_H_
#undef OPDIFF_KERNELS_BLOCKS_INL_H_
#else
#define OPDIFF_KERNELS_BLOCKS_INL_H_
#endif

#include "hwy/highway.h"
#include "kernels/blocks.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using BlockTag = hn::CappedTag<T, kBlockMultiple>;

// output = f(first input, second input), a vector of T at a time. All three hold Stored, which may
// be a 16-bit float.
template <typename T, typename Stored = T, typename F>
void MapPairs(const Block& block, F f) {
  const BlockTag<T> d;
  const hn::Rebind<Stored, decltype(d)> stored;
  const auto* a = block.in<Stored>(0);
  const auto* b = block.in<Stored>(1);
  auto* y = block.out<Stored>();
  HWY_UNROLL(2)
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    const auto left = hn::LoadU(stored, a + i);
    const auto right = hn::LoadU(stored, b + i);
    if constexpr (std::is_same_v<T, Stored>) {
      hn::StoreU(f(left, right), d, y + i);
    } else {
      hn::StoreU(hn::DemoteTo(stored, f(hn::PromoteTo(d, left), hn::PromoteTo(d, right))), stored,
                 y + i);
    }
  }
}

}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
