#include "kernels/conv.h"

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
void AddRow(const Tensor& x, const Tensor& w, int64_t groups, const SweepSizes& sizes,
            absl::Span<const Stretch> row, Tensor& y) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const int64_t depth = w.dim(1);
  const int64_t filters = w.dim(0) / groups;
  const T* group_input = x.Elements<T>().data();
  T* out = y.MutableElements<T>().data();
  for (int64_t n = 0; n < x.dim(0); ++n) {
    const T* weights = w.Elements<T>().data();
    for (int64_t g = 0; g < groups; ++g, group_input += depth * sizes.in) {
      for (int64_t f = 0; f < filters; ++f, out += sizes.out) {
        for (int64_t c = 0; c < depth; ++c, weights += sizes.taps) {
          for (const Stretch& stretch : row) {
            const T weight = weights[stretch.tap];
            Fold(stretch, group_input + c * sizes.in, out,
                 [&](V sum, V in) HWY_ATTR { return hn::MulAdd(in, hn::Set(d, weight), sum); });
          }
        }
      }
    }
  }
}

void AddConvolutionRow(const Tensor& x, const Tensor& w, int64_t groups, const SweepSizes& sizes,
                       absl::Span<const Stretch> row, Tensor& y) {
  (x.dtype() == DType::kFloat32 ? AddRow<float> : AddRow<double>)(x, w, groups, sizes, row, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

template <typename T>
void AddBias(const Tensor& bias, int64_t channel_size, Tensor& y) {
  T* out = y.MutableElements<T>().data();
  for (int64_t n = 0; n < y.dim(0); ++n) {
    for (const T value : bias.Elements<T>()) {
      for (int64_t i = 0; i < channel_size; ++i) *out++ += value;
    }
  }
}

}  // namespace

HWY_EXPORT(AddConvolutionRow);

void AddConvolution(const Tensor& x, const Tensor& w, const Tensor* bias, int64_t groups,
                    absl::Span<const SweepAxis> axes, Tensor& y) {
  if (y.size() == 0) return;
  const SweepSizes sizes(axes);
  if (bias != nullptr) {
    (y.dtype() == DType::kFloat32 ? AddBias<float> : AddBias<double>)(*bias, sizes.out, y);
  }
  if (x.size() == 0) return;
  Sweep(axes, [&](absl::Span<const Stretch> row) {
    OPDIFF_DISPATCH(AddConvolutionRow)(x, w, groups, sizes, row, y);
  });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
