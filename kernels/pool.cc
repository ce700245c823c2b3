#include "kernels/pool.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/cast.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/rows.h"
#include "kernels/staging.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pool.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// Keeps a NaN.
struct Larger {
  template <typename V>
  HWY_INLINE V operator()(V largest, V in) const {
    if constexpr (hwy::IsFloat<hn::TFromV<V>>() && HWY_TARGET <= HWY_SSE4) {
      // x86 gives the second operand if either is NaN, and a mask of ones is a NaN too.
      return hn::Or(hn::Max(in, largest), hn::VecFromMask(hn::DFromV<V>(), hn::IsNaN(in)));
    } else if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
      return hn::IfThenElse(hn::Or(hn::Gt(in, largest), hn::IsNaN(in)), in, largest);
    } else {
      return hn::Max(largest, in);
    }
  }
};

template <typename T, typename Combine>
void FoldStaged(const Staging& staging, const SweepSizes& sizes, const Slab& slab, T neutral,
                Combine combine) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kVectors = 4;
  HWY_ALIGN T results[1024];
  const int64_t step = Tuned(std::size(results), kVectors * kLanes);
  std::vector<T> staged(staging.size() + staging.slack(), neutral);
  const absl::Span<const int32_t> taps = staging.taps();
  for (int64_t channel = 0; channel < slab.rows; ++channel) {
    staging.Stage(sizeof(T), slab.input + channel * sizes.in * sizeof(T),
                  reinterpret_cast<std::byte*>(staged.data()));
    // The next channel arrives while this one is folded.
    const int64_t bytes = sizes.in * sizeof(T);
    int64_t ahead = (channel + 1) * bytes;
    const int64_t ahead_end = std::min(channel + 2, slab.rows) * bytes;
    for (size_t plane = 0; plane < staging.planes().size(); ++plane) {
      for (int64_t first = 0; first < staging.positions(); first += step) {
        const int64_t count = std::min(step, staging.positions() - first);
        const T* from = &staged[staging.planes()[plane] + first];
        for (int64_t i = 0; i < count; i += kVectors * kLanes) {
          Vector<T> folded[kVectors];
          for (int v = 0; v < kVectors; ++v)
            folded[v] = hn::LoadU(d, from + taps[0] + i + v * kLanes);
          for (const int32_t tap : taps.subspan(1)) {
            for (int line = 0; line < kVectors / 2 && ahead < ahead_end; ++line, ahead += 64)
              __builtin_prefetch(slab.input + ahead, /*rw=*/0, /*locality=*/2);
            HWY_UNROLL(4)
            for (int v = 0; v < kVectors; ++v)
              folded[v] = combine(folded[v], hn::LoadU(d, from + tap + i + v * kLanes));
          }
          for (int v = 0; v < kVectors; ++v) hn::Store(folded[v], d, results + i + v * kLanes);
        }
        staging.Deliver(sizeof(T), plane, first, count, reinterpret_cast<const std::byte*>(results),
                        slab.output + channel * sizes.out * sizeof(T));
      }
    }
  }
}

// Without a staging, for windows that are mostly padding or holes, it goes an element at a time.
template <typename T, typename Combine>
void FoldWindows(absl::Span<const SweepAxis> axes, const Staging* staging, const Slab& slab,
                 T neutral, Combine combine) {
  const SweepSizes sizes(axes);
  if (staging != nullptr) return FoldStaged(*staging, sizes, slab, neutral, combine);
  const hn::ScalableTag<T> d;
  std::fill_n(slab.out<T>(), slab.rows * sizes.out, neutral);
  Sweep(axes, [&](absl::Span<const Stretch> row) HWY_ATTR {
    for (int64_t channel = 0; channel < slab.rows; ++channel) {
      for (const Stretch& s : row) {
        const T* in = slab.in<T>() + channel * sizes.in + s.in;
        T* out = slab.out<T>() + channel * sizes.out + s.out;
        for (int64_t i = 0; i < s.count; ++i)
          out[i] = hn::GetLane(combine(hn::Set(d, out[i]), hn::Set(d, in[i * s.step])));
      }
    }
  });
}

template <typename T>
void AverageAs(absl::Span<const SweepAxis> axes, const Staging* staging, const Tensor& divisors,
               const Slab& slab) {
  FoldWindows(axes, staging, slab, T{0}, Plus());
  const hn::ScalableTag<T> d;
  const T* by = divisors.Elements<T>().data();
  for (int64_t channel = 0; channel < slab.rows; ++channel) {
    T* out = slab.out<T>() + channel * divisors.size();
    ForEachVector(d, divisors.size(), [=](size_t i, auto lanes) HWY_ATTR {
      lanes.Store(hn::Div(lanes.Load(d, out + i), lanes.Load(d, by + i)), d, out + i);
    });
  }
}

void AverageSlab(absl::Span<const SweepAxis> axes, const Staging* staging, const Tensor& divisors,
                 const Slab& slab) {
  (divisors.dtype() == DType::kFloat32 ? AverageAs<float> : AverageAs<double>)(axes, staging,
                                                                               divisors, slab);
}

void MaxSlab(absl::Span<const SweepAxis> axes, const Staging* staging, DType dtype,
             const Slab& slab) {
  if (dtype == DType::kInt8) return FoldWindows<int8_t>(axes, staging, slab, INT8_MIN, Larger());
  if (dtype == DType::kUint8) return FoldWindows<uint8_t>(axes, staging, slab, 0, Larger());
  if (dtype == DType::kFloat32) return FoldWindows<float>(axes, staging, slab, -INFINITY, Larger());
  FoldWindows<double>(axes, staging, slab, -INFINITY, Larger());
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(AverageSlab);
HWY_EXPORT(MaxSlab);

// The divisor of each output in a channel: the outer product of the counts along each axis.
Tensor Divisors(absl::Span<const SweepAxis> axes, bool count_padding, DType dtype) {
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
    product.reserve(divisors.size() * counts.size());
    for (const int64_t outer : divisors) {
      for (const int64_t count : counts) product.push_back(outer * std::max<int64_t>(count, 1));
    }
    divisors = std::move(product);
  }
  Tensor reals = Tensor::Unwritten({dtype, {std::ssize(divisors)}});
  CastElements(DType::kInt64, reinterpret_cast<const std::byte*>(divisors.data()), dtype,
               reals.MutableElements<std::byte>().data(), divisors.size());
  return reals;
}

int64_t Transposed(absl::Span<const SweepAxis> axes, int64_t offset) {
  int64_t transposed = 0;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    transposed = transposed * axis->in + offset % axis->in;
    offset /= axis->in;
  }
  return transposed;
}

// `loop` takes a slab of channels and the staging, which may be null.
void ForEachChannels(const Tensor& x, absl::Span<const SweepAxis> axes, Tensor& y,
                     absl::FunctionRef<void(const Slab&, const Staging*)> loop) {
  if (x.size() == 0 || y.size() == 0) return y.SetZeros();
  const std::optional<Staging> staging =
      Staging::Plan(axes, (x.size() + y.size()) / ThreadCount() + Tuned(1 << 16, 16));
  ForEachSlab(x.dim(0) * x.dim(1), x, Widened(x.dtype()), y, Widened(x.dtype()),
              [&](const Slab& slab) { loop(slab, staging ? &*staging : nullptr); });
}

}  // namespace

void AveragePool(const Tensor& x, absl::Span<const SweepAxis> axes, bool count_padding, Tensor& y) {
  if (y.size() == 0) return;
  const Tensor divisors = Divisors(axes, count_padding, Widened(x.dtype()));
  ForEachChannels(x, axes, y, [&](const Slab& slab, const Staging* staging) {
    OPDIFF_DISPATCH(AverageSlab)(axes, staging, divisors, slab);
  });
}

void MaxPool(const Tensor& x, absl::Span<const SweepAxis> axes, Tensor& y) {
  ForEachChannels(x, axes, y, [&](const Slab& slab, const Staging* staging) {
    OPDIFF_DISPATCH(MaxSlab)(axes, staging, Widened(x.dtype()), slab);
  });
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
