#include "kernels/depthwise.h"

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// It walks down a strip of columns. Each input row is loaded once, for the three sums that it is
// in.
void ThreeByThree(const float* x, int64_t pitch, const float* weights, float bias, int64_t rows,
                  int64_t columns, float* y) {
  const hn::ScalableTag<float> d;
  using V = Vector<float>;
  V w[9];
  for (int tap = 0; tap < 9; ++tap) w[tap] = hn::Set(d, weights[tap]);
  const V start = hn::Set(d, bias);
  ForEachVector(d, columns, [&](size_t i, auto lanes) HWY_ATTR {
    V two_rows = start;
    V one_row = start;
    for (int64_t r = 0; r < rows + 2; ++r) {
      const float* from = x + r * pitch + i;
      const V left = hn::LoadU(d, from);
      const V middle = hn::LoadU(d, from + 1);
      const V right = hn::LoadU(d, from + 2);
      const auto add = [&](const V* taps, V sum) HWY_ATTR {
        return hn::MulAdd(right, taps[2],
                          hn::MulAdd(middle, taps[1], hn::MulAdd(left, taps[0], sum)));
      };
      if (r >= 2) lanes.Store(add(w + 6, two_rows), d, y + (r - 2) * columns + i);
      two_rows = add(w + 3, one_row);
      one_row = add(w, start);
    }
  });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(ThreeByThree);

void ConvolveThreeByThree(const float* x, int64_t pitch, const float* weights, float bias,
                          int64_t rows, int64_t columns, float* y) {
  OPDIFF_DISPATCH(ThreeByThree)(x, pitch, weights, bias, rows, columns, y);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
