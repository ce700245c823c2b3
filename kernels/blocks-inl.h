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

// output = f(first input, second input), a vector at a time.
template <typename T, typename F>
void MapPairs(const Block& block, F f) {
  const BlockTag<T> d;
  const T* a = block.in<T>(0);
  const T* b = block.in<T>(1);
  T* y = block.out<T>();
  for (size_t i = 0, count = block.count; i < count; i += hn::Lanes(d)) {
    hn::StoreU(f(hn::LoadU(d, a + i), hn::LoadU(d, b + i)), d, y + i);
  }
}

}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
