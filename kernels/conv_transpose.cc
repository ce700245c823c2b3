#include "kernels/conv_transpose.h"

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_transpose.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A stretch runs backward here: x is at its `out`, and y at its `in`. Sums `depth` channels of x,
// each with its weight, and spreads the sums over y.
template <typename T>
void Spread(const Stretch& stretch, const T* x, int64_t x_pitch, const T* w, int64_t w_pitch,
            int64_t depth, T* y) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  HWY_ALIGN T sums[hn::MaxLanes(d)];
  for (int64_t i = 0; i < stretch.count; i += lanes) {
    const int64_t count = HWY_MIN(lanes, stretch.count - i);
    auto sum = hn::Zero(d);
    for (int64_t c = 0; c < depth; ++c) {
      sum = hn::MulAdd(hn::LoadN(d, x + c * x_pitch + stretch.out + i, count),
                       hn::Set(d, w[c * w_pitch + stretch.tap]), sum);
    }
    hn::Store(sum, d, sums);
    for (int64_t lane = 0; lane < count; ++lane) {
      y[stretch.in + (i + lane) * stretch.step] += sums[lane];
    }
  }
}

template <typename T>
void SpreadRow(const Tensor& x, const Tensor& w, int64_t groups, const SweepSizes& sizes,
               absl::Span<const Stretch> row, Tensor& y) {
  const int64_t depth = w.dim(0) / groups;
  const int64_t w_pitch = w.dim(1) * sizes.taps;
  T* out = y.MutableElements<T>().data();
  for (int64_t block = 0; block < x.dim(0) * groups; ++block) {
    const T* in = x.Elements<T>().data() + block * depth * sizes.out;
    const T* weights = w.Elements<T>().data() + block % groups * depth * w_pitch;
    for (int64_t f = 0; f < w.dim(1); ++f, weights += sizes.taps, out += sizes.in) {
      for (const Stretch& stretch : row)
        Spread(stretch, in, sizes.out, weights, w_pitch, depth, out);
    }
  }
}

void AddTransposedRow(const Tensor& x, const Tensor& w, int64_t groups, const SweepSizes& sizes,
                      absl::Span<const Stretch> row, Tensor& y) {
  (x.dtype() == DType::kFloat32 ? SpreadRow<float> : SpreadRow<double>)(x, w, groups, sizes, row,
                                                                        y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(AddTransposedRow);

void AddTransposedConvolution(const Tensor& x, const Tensor& w, int64_t groups,
                              absl::Span<const SweepAxis> axes, Tensor& y) {
  if (x.size() == 0 || y.size() == 0) return;
  const SweepSizes sizes(axes);
  Sweep(axes, [&](absl::Span<const Stretch> row) {
    OPDIFF_DISPATCH(AddTransposedRow)(x, w, groups, sizes, row, y);
  });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
