#include "kernels/pool.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/fill.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

struct Sum {
  template <typename V>
  HWY_INLINE V operator()(V sum, V in) const {
    return hn::Add(sum, in);
  }
};

struct Larger {
  template <typename V>
  HWY_INLINE V operator()(V largest, V in) const {
    if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
      return hn::IfThenElse(hn::Or(hn::Gt(in, largest), hn::IsNaN(in)), in, largest);
    } else {
      return hn::Max(largest, in);
    }
  }
};

template <typename T, typename Combine>
void FoldRow(const Tensor& x, const SweepSizes& sizes, absl::Span<const Stretch> row, Tensor& y) {
  const T* in = x.Elements<T>().data();
  T* out = y.MutableElements<T>().data();
  for (int64_t channel = 0; channel < x.dim(0) * x.dim(1); ++channel) {
    for (const Stretch& stretch : row) {
      Fold(stretch, in + channel * sizes.in, out + channel * sizes.out, Combine());
    }
  }
}

void SumRow(const Tensor& x, const SweepSizes& sizes, absl::Span<const Stretch> row, Tensor& y) {
  (x.dtype() == DType::kFloat32 ? FoldRow<float, Sum> : FoldRow<double, Sum>)(x, sizes, row, y);
}

void MaxRow(const Tensor& x, const SweepSizes& sizes, absl::Span<const Stretch> row, Tensor& y) {
  switch (x.dtype()) {
    case DType::kInt8:
      return FoldRow<int8_t, Larger>(x, sizes, row, y);
    case DType::kUint8:
      return FoldRow<uint8_t, Larger>(x, sizes, row, y);
    case DType::kFloat32:
      return FoldRow<float, Larger>(x, sizes, row, y);
    default:
      return FoldRow<double, Larger>(x, sizes, row, y);
  }
}

// Combines `count` elements. `neutral` changes no result.
template <typename T, typename Combine>
T FoldAll(const T* in, int64_t count, T neutral, Combine combine) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto filler = hn::Set(d, neutral);
  auto partial = filler;
  for (int64_t i = 0; i < count; i += lanes) {
    partial = combine(partial, hn::LoadNOr(filler, d, in + i, HWY_MIN(lanes, count - i)));
  }
  HWY_ALIGN T partials[hn::MaxLanes(d)];
  hn::Store(partial, d, partials);
  auto total = filler;
  for (int64_t lane = 0; lane < lanes; ++lane) total = combine(total, hn::Set(d, partials[lane]));
  return hn::GetLane(total);
}

template <typename T>
void FoldChannels(const Tensor& x, bool mean, Tensor& y) {
  const int64_t count = x.size() / y.size();
  const T* in = x.Elements<T>().data();
  for (T& out : y.MutableElements<T>()) {
    out = mean ? FoldAll<T>(in, count, 0, Sum()) / static_cast<T>(count)
               : FoldAll<T>(in, count, -INFINITY, Larger());
    in += count;
  }
}

void PoolChannels(const Tensor& x, bool mean, Tensor& y) {
  (x.dtype() == DType::kFloat32 ? FoldChannels<float> : FoldChannels<double>)(x, mean, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

// The divisor of each output in a channel: the outer product of the counts along each axis.
std::vector<int64_t> Divisors(absl::Span<const SweepAxis> axes, bool count_padding) {
  std::vector<int64_t> divisors = {1};
  for (const SweepAxis& axis : axes) {
    const int64_t begin = count_padding ? 0 : axis.before;
    const int64_t end = axis.before + axis.in + (count_padding ? axis.after : 0);
    std::vector<int64_t> counts(axis.out);
    for (int64_t o = 0; o < axis.out; ++o) {
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        const int64_t at = o * axis.step + tap * axis.spacing;
        counts[o] += begin <= at && at < end ? 1 : 0;
      }
    }
    std::vector<int64_t> product;
    for (const int64_t outer : divisors) {
      for (const int64_t count : counts) product.push_back(outer * count);
    }
    divisors = std::move(product);
  }
  return divisors;
}

template <typename T>
void Divide(const std::vector<int64_t>& divisors, Tensor& y) {
  const absl::Span<T> out = y.MutableElements<T>();
  for (size_t start = 0; start < out.size(); start += divisors.size()) {
    for (size_t i = 0; i < divisors.size(); ++i) {
      out[start + i] /= static_cast<T>(std::max<int64_t>(divisors[i], 1));
    }
  }
}

int64_t Transposed(absl::Span<const SweepAxis> axes, int64_t offset) {
  int64_t transposed = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    transposed = transposed * axis->in + offset % axis->in;
    offset /= axis->in;
  }
  return transposed;
}

}  // namespace

HWY_EXPORT(SumRow);
HWY_EXPORT(MaxRow);
HWY_EXPORT(PoolChannels);

void AveragePool(const Tensor& x, absl::Span<const SweepAxis> axes, bool count_padding, Tensor& y) {
  if (x.size() == 0 || y.size() == 0) return;
  const SweepSizes sizes(axes);
  Sweep(axes, [&](absl::Span<const Stretch> row) { OPDIFF_DISPATCH(SumRow)(x, sizes, row, y); });
  (y.dtype() == DType::kFloat32 ? Divide<float> : Divide<double>)(Divisors(axes, count_padding), y);
}

void MaxPool(const Tensor& x, absl::Span<const SweepAxis> axes, Tensor& y) {
  if (x.size() == 0 || y.size() == 0) return;
  // An integer type saturates to its lowest value.
  const Tensor lowest = Tensor::FromFloats(y.dtype(), {}, {-INFINITY});
  Fill(lowest.bytes(), y.MutableElements<std::byte>());
  const SweepSizes sizes(axes);
  Sweep(axes, [&](absl::Span<const Stretch> row) { OPDIFF_DISPATCH(MaxRow)(x, sizes, row, y); });
}

void GlobalPool(const Tensor& x, bool mean, Tensor& y) {
  if (x.size() > 0) OPDIFF_DISPATCH(PoolChannels)(x, mean, y);
}

void LocateMaxima(const Tensor& x, const Tensor& y, absl::Span<const SweepAxis> axes,
                  bool column_major, Tensor& indices) {
  if (y.size() == 0) return;
  const absl::Span<int64_t> found = indices.MutableElements<int64_t>();
  std::ranges::fill(found, -1);
  const SweepSizes sizes(axes);
  Sweep(axes, [&](absl::Span<const Stretch> row) {
    for (int64_t channel = 0; channel < x.dim(0) * x.dim(1); ++channel) {
      for (const Stretch& stretch : row) {
        for (int64_t i = 0; i < stretch.count; ++i) {
          const int64_t out = channel * sizes.out + stretch.out + i;
          if (found[out] >= 0) continue;
          const int64_t in = stretch.in + i * stretch.step;
          const double value = x.Float(channel * sizes.in + in);
          if (value != y.Float(out) && !std::isnan(value)) continue;
          found[out] = channel * sizes.in + (column_major ? Transposed(axes, in) : in);
        }
      }
    }
  });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
