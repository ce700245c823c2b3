// The vector loop over a Stretch. Included once for each SIMD target.
#include "kernels/sweep.h"

#if defined(OPDIFF_KERNELS_SWEEP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPDIFF_KERNELS_SWEEP_INL_H_
#undef OPDIFF_KERNELS_SWEEP_INL_H_
#else
#define OPDIFF_KERNELS_SWEEP_INL_H_
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {

// y = combine(y, x) along a stretch. `x` and `y` point to the start of their channels.
template <typename T, typename Combine>
HWY_INLINE void Fold(const Stretch& stretch, const T* x, T* y, Combine combine) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  HWY_ALIGN T packed[hn::MaxLanes(d)];
  for (int64_t i = 0; i < stretch.count; i += lanes) {
    const int64_t count = HWY_MIN(lanes, stretch.count - i);
    const T* from = x + stretch.in + i * stretch.step;
    if (stretch.step != 1) {
      for (int64_t lane = 0; lane < count; ++lane) packed[lane] = from[lane * stretch.step];
      from = packed;
    }
    T* to = y + stretch.out + i;
    hn::StoreN(combine(hn::LoadN(d, to, count), hn::LoadN(d, from, count)), d, to, count);
  }
}

}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
