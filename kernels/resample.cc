#include "kernels/resample.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/resample.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// The tables hold tap `t` of output position `p` at [t × count + p].

// Vectors run over the `inner` elements that follow the axis.
template <typename T>
void BlendSlices(const T* x, size_t length, size_t inner, size_t count,
                 absl::Span<const int32_t> pixels, absl::Span<const T> weights, size_t begin,
                 size_t end, T* y) {
  const hn::ScalableTag<T> d;
  for (size_t slice = begin; slice < end; ++slice) {
    const T* from = x + slice / count * length * inner;
    T* to = y + slice * inner;
    // Two taps at a time, since there are mostly two or four.
    for (size_t tap = slice % count; tap < weights.size(); tap += 2 * count) {
      const bool pair = tap + count < weights.size();
      const bool add = tap >= count;
      const T* first = from + pixels[tap] * inner;
      const T* second = pair ? from + pixels[tap + count] * inner : nullptr;
      const Vector<T> first_weight = hn::Set(d, weights[tap]);
      const Vector<T> second_weight = hn::Set(d, pair ? weights[tap + count] : 0);
      ForEachVector(d, inner, [=](size_t i, auto lanes) HWY_ATTR {
        const Vector<T> sum = hn::MulAdd(lanes.Load(d, first + i), first_weight,
                                         add ? lanes.Load(d, to + i) : hn::Zero(d));
        lanes.Store(pair ? hn::MulAdd(lanes.Load(d, second + i), second_weight, sum) : sum, d,
                    to + i);
      });
    }
  }
}

// Vectors run along the axis. One whose taps all lie within a vector of the input takes them from
// that.
template <typename T>
void BlendRows(const Tensor& x, size_t length, size_t count, absl::Span<const int32_t> pixels,
               absl::Span<const T> weights, T* y) {
  const hn::ScalableTag<T> d;
  const hn::RebindToSigned<decltype(d)> di;
  constexpr size_t kLanes = hn::MaxLanes(d);
  std::vector<hwy::MakeSigned<T>> indices(pixels.begin(), pixels.end());
  // Where that vector starts, or -1.
  std::vector<int32_t> windows;
  for (size_t p = 0; p < count; p += kLanes) {
    const auto each_index = [&](auto f) {
      for (size_t tap = 0; tap < indices.size(); tap += count) {
        std::for_each(&indices[tap + p], indices.data() + tap + std::min(p + kLanes, count), f);
      }
    };
    int64_t least = std::max<int64_t>(static_cast<int64_t>(length) - kLanes, 0);
    int64_t most = 0;
    each_index(
        [&](int64_t index) { least = std::min(least, index), most = std::max(most, index); });
    const bool near = length >= kLanes && most - least < kLanes;
    windows.push_back(near ? static_cast<int32_t>(least) : -1);
    if (near) each_index([&](auto& index) { index -= static_cast<int32_t>(least); });
  }
  ParallelFor(x.size() / length, weights.size(), [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) {
      const T* from = &x.Elements<T>()[row * length];
      ForEachVector(
          d, count,
          [=, window = windows.data(), at = indices.data()](size_t p, auto lanes) HWY_ATTR {
            const int32_t start = window[p / kLanes];
            const Vector<T> near = start < 0 ? hn::Zero(d) : hn::LoadU(d, from + start);
            Vector<T> sum = hn::Zero(d);
            for (size_t tap = p; tap < weights.size(); tap += count) {
              const auto index = lanes.Load(di, at + tap);
              const Vector<T> values =
                  start < 0 ? hn::GatherIndex(d, from, index)
                            : hn::TableLookupLanes(near, hn::IndicesFromVec(d, index));
              sum = hn::MulAdd(values, lanes.Load(d, &weights[tap]), sum);
            }
            lanes.Store(sum, d, y + row * count + p);
          });
    }
  });
}

template <typename T>
void BlendAs(const Tensor& x, int axis, absl::Span<const int32_t> pixels,
             absl::Span<const double> shares, Tensor& y) {
  const std::vector<T> weights(shares.begin(), shares.end());
  const int64_t inner = ElementCount(absl::MakeSpan(x.dims()).subspan(axis + 1));
  T* out = y.MutableElements<T>().data();
  if (inner == 1) return BlendRows<T>(x, x.dim(axis), y.dim(axis), pixels, weights, out);
  ParallelFor(y.size() / inner, inner, [&](int64_t begin, int64_t end) HWY_ATTR {
    BlendSlices<T>(x.Elements<T>().data(), x.dim(axis), inner, y.dim(axis), pixels, weights, begin,
                   end, out);
  });
}

void Blend(const Tensor& x, int axis, absl::Span<const int32_t> pixels,
           absl::Span<const double> shares, Tensor& y) {
  (x.dtype() == DType::kFloat64 ? BlendAs<double> : BlendAs<float>)(x, axis, pixels, shares, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(Blend);

double Response(const Filter& filter, double offset) {
  const double t = std::fabs(offset) / filter.stretch;
  const double a = filter.cubic_a;
  if (t >= (filter.cubic ? 2 : 1)) return 0;
  if (!filter.cubic) return 1 - t;
  return t <= 1 ? ((a + 2) * t - (a + 3)) * t * t + 1 : (((t - 5) * t + 8) * t - 4) * a;
}

}  // namespace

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
  Dims dims = x.dims();
  dims[axis] = static_cast<int64_t>(count);
  Tensor y = Tensor::Unwritten({x.dtype(), dims});
  OPDIFF_DISPATCH(Blend)(x, axis, pixels, shares, y);
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
