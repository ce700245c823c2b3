#include "kernels/resample.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/gather.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The tables hold tap `t` of output position `p` at [t × count + p]. Vectors run along the axis if
// it is the last, and else along the `inner` elements that follow it.
template <typename T>
void BlendAs(const Tensor& x, size_t length, size_t inner, size_t count,
             absl::Span<const int32_t> pixels, absl::Span<const double> shares, Tensor& y) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  const std::vector<hwy::MakeSigned<T>> indices(pixels.begin(), pixels.end());
  const std::vector<T> weights(shares.begin(), shares.end());
  const absl::Span<const T> input = x.Elements<T>();
  T* to = y.MutableElements<T>().data();
  for (const T* from = input.begin(); from != input.end(); from += length * inner) {
    if (inner == 1) {
      for (size_t p = 0; p < count; p += hn::Lanes(d)) {
        auto sum = hn::Zero(d);
        for (size_t tap = p; tap < weights.size(); tap += count) {
          const auto values = hn::GatherIndex(d, from, hn::LoadN(di, &indices[tap], count - p));
          sum = hn::MulAdd(values, hn::LoadN(d, &weights[tap], count - p), sum);
        }
        hn::StoreN(sum, d, to + p, count - p);
      }
    } else {
      for (size_t p = 0; p < count; ++p) {
        for (size_t i = 0; i < inner; i += hn::Lanes(d)) {
          auto sum = hn::Zero(d);
          for (size_t tap = p; tap < weights.size(); tap += count) {
            const auto values = hn::LoadN(d, from + indices[tap] * inner + i, inner - i);
            sum = hn::MulAdd(values, hn::Set(d, weights[tap]), sum);
          }
          hn::StoreN(sum, d, to + p * inner + i, inner - i);
        }
      }
    }
    to += count * inner;
  }
}

void Blend(const Tensor& x, size_t length, size_t inner, size_t count,
           absl::Span<const int32_t> pixels, absl::Span<const double> shares, Tensor& y) {
  if (x.dtype() == DType::kFloat64) {
    BlendAs<double>(x, length, inner, count, pixels, shares, y);
  } else {
    BlendAs<float>(x, length, inner, count, pixels, shares, y);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(Blend);

Tensor WithLength(const Tensor& x, int axis, size_t length) {
  Dims dims = x.dims();
  dims[axis] = static_cast<int64_t>(length);
  return {x.dtype(), dims};
}

size_t StrideOf(const Tensor& x, int axis) {
  return ElementCount(absl::MakeSpan(x.dims()).subspan(axis + 1));
}

double Response(const Filter& filter, double offset) {
  const double t = std::fabs(offset) / filter.stretch;
  const double a = filter.cubic_a;
  if (t >= (filter.cubic ? 2 : 1)) return 0;
  if (!filter.cubic) return 1 - t;
  return t <= 1 ? ((a + 2) * t - (a + 3)) * t * t + 1 : (((t - 5) * t + 8) * t - 4) * a;
}

}  // namespace

Tensor PickAlong(const Tensor& x, int axis, absl::Span<const int32_t> indices) {
  Tensor y = WithLength(x, axis, indices.size());
  GatherRows(x.Elements<std::byte>(), x.dim(axis), StrideOf(x, axis) * SizeOf(x.dtype()), indices,
             y.MutableElements<std::byte>());
  return y;
}

Tensor InterpolateAlong(const Tensor& x, int axis, absl::Span<const double> centres,
                        const Filter& filter) {
  const size_t count = centres.size();
  const double half_width = (filter.cubic ? 2 : 1) * filter.stretch;
  const auto taps = static_cast<size_t>(std::ceil(2 * half_width));
  const auto last = static_cast<double>(x.dim(axis) - 1);
  std::vector<int32_t> pixels(taps * count);
  std::vector<double> shares(taps * count);
  for (size_t p = 0; p < count; ++p) {
    double total = 0;
    double pixel = std::floor(centres[p] - half_width) + 1;
    for (size_t tap = p; tap < shares.size(); tap += count, ++pixel) {
      pixels[tap] = static_cast<int32_t>(std::clamp(pixel, 0.0, last));
      if (filter.repeat_edge || pixels[tap] == pixel) {
        total += shares[tap] = Response(filter, pixel - centres[p]);
      }
    }
    for (size_t tap = p; tap < shares.size() && total != 0; tap += count) shares[tap] /= total;
  }
  Tensor y = WithLength(x, axis, count);
  OPDIFF_DISPATCH(Blend)(x, x.dim(axis), StrideOf(x, axis), count, pixels, shares, y);
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
