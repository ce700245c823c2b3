// A few rows of x are multiplied by all the taps of some filters at once, as a matrix product over
// the channels. The products are then spread over y.
#include "kernels/conv_transpose.h"

#include <algorithm>
#include <vector>

#include "kernels/line_vector.h"
#include "kernels/packed.h"
#include "kernels/parallel.h"
#include "kernels/prepared.h"
#include "kernels/rows.h"
#include "kernels/target.h"
#include "kernels/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv_transpose.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void SpreadAs(const T* from, int64_t from_pitch, int64_t rows, int64_t count, int64_t step, T* to,
              int64_t to_pitch) {
  const hn::ScalableTag<T> d;
  const auto twice =
      hn::IndicesFromVec(d, hn::ShiftRight<1>(hn::Iota(hn::RebindToSigned<decltype(d)>(), 0)));
  for (int64_t r = 0; r < rows; ++r, from += from_pitch, to += to_pitch) {
    if (step == 1) {
      ForEachVector(d, count, [=](size_t i, auto lanes) HWY_ATTR {
        lanes.Store(hn::Add(lanes.Load(d, to + i), hn::LoadU(d, from + i)), d, to + i);
      });
    } else if (step == 2) {
      ForEachVector(d, 2 * count - 1, [&](size_t i, auto lanes) HWY_ATTR {
        const Vector<T> old = lanes.Load(d, to + i);
        const Vector<T> terms = hn::TableLookupLanes(hn::LoadU(d, from + i / 2), twice);
        lanes.Store(hn::OddEven(old, hn::Add(old, terms)), d, to + i);
      });
    } else {
      for (int64_t i = 0; i < count; ++i) to[i * step] += from[i];
    }
  }
}

// Adds `count` elements of each row to every `step`th of another. It reads up to a vector more.
void Spread(DType dtype, const std::byte* from, int64_t from_pitch, int64_t rows, int64_t count,
            int64_t step, std::byte* to, int64_t to_pitch) {
  const auto as = [&]<typename T>(T) HWY_ATTR {
    SpreadAs(reinterpret_cast<const T*>(from), from_pitch, rows, count, step,
             reinterpret_cast<T*>(to), to_pitch);
  };
  dtype == DType::kFloat32 ? as(float{}) : as(double{});
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(Spread);

constexpr int64_t kBlockColumns = 256;
// The products of a block stay in the second-level cache.
constexpr int64_t kBlockProducts = 24 << 10;

// One thread's share. The window slides over y, so a stretch's `in` is an offset in y and its `out`
// one in x.
class Spreader {
 public:
  // `w` is [groups × filters × taps, channels of a group].
  Spreader(const Tensor& w, absl::Span<const SweepAxis> axes)
      : w_(w),
        axes_(axes),
        sizes_(axes),
        element_(SizeOf(w.dtype())),
        tile_(TileColumns(w.dtype())),
        width_(CeilDiv(std::min(sizes_.out, Tuned(kBlockColumns, 1)), tile_) * tile_),
        block_filters_(CeilDiv(Tuned(kBlockProducts, 1), sizes_.taps * width_)),
        b_rows_(EvenRows(w.dim(1), tile_)),
        packed_(w.dim(1) * width_ * element_),
        products_((block_filters_ * sizes_.taps * width_ + tile_) * element_) {}

  // Adds `count` filters from `filter` on to as many channels at `y`. `x` is their group.
  void Run(const std::byte* x, int64_t filter, int64_t count, std::byte* y) {
    const int64_t length = axes_.back().out;
    // The stretches of the rows between two positions of x.
    std::vector<Stretch> rows;
    int64_t start = 0;
    int64_t end = 0;
    const auto flush = [&] {
      for (int64_t left = start; left < end; left += width_) {
        const int64_t columns = std::min(width_, end - left);
        PackBlock(w_.dtype(), x + left * element_, sizes_.out, /*transposed=*/false, w_.dim(1),
                  columns, packed_.data());
        for (int64_t f = 0; f < count; f += block_filters_) {
          Block(rows, left, columns, filter + f, std::min(block_filters_, count - f),
                y + f * sizes_.in * element_);
        }
      }
      rows.clear();
    };
    Sweep(axes_, [&](absl::Span<const Stretch> row) {
      if (row.empty()) return;
      const int64_t first = row[0].out / length * length;
      if (first + length - start > width_) flush();
      if (rows.empty()) start = first;
      end = first + length;
      rows.insert(rows.end(), row.begin(), row.end());
    });
    flush();
  }

 private:
  void Block(absl::Span<const Stretch> row, int64_t left, int64_t columns, int64_t filter,
             int64_t count, std::byte* y) {
    MultiplyTiles({.dtype = w_.dtype(),
                   .rows = count * sizes_.taps,
                   .columns = columns,
                   .a = &w_.Elements<std::byte>()[filter * sizes_.taps * w_.dim(1) * element_],
                   .a_pitch = w_.dim(1),
                   .b = packed_.data(),
                   .b_pitch = w_.dim(1) * tile_,
                   .b_rows = b_rows_,
                   .y = products_.data(),
                   .y_pitch = width_});
    const auto spread = OPDIFF_DISPATCH(Spread);
    for (const Stretch& s : row) {
      const int64_t first = std::max(s.out, left);
      const int64_t end = std::min(s.out + s.count, left + columns);
      if (first >= end) continue;
      spread(w_.dtype(), &products_[(s.tap * width_ + first - left) * element_],
             sizes_.taps * width_, count, end - first, s.step,
             y + (s.in + (first - s.out) * s.step) * element_, sizes_.in);
    }
  }

  const Tensor& w_;
  const absl::Span<const SweepAxis> axes_;
  const SweepSizes sizes_;
  const int element_;
  const int64_t tile_;
  const int64_t width_;
  const int64_t block_filters_;
  const std::vector<int32_t> b_rows_;
  LineVector<std::byte> packed_;
  LineVector<std::byte> products_;
};

}  // namespace

void AddTransposedConvolution(const Tensor& x, const Tensor& w, int64_t groups,
                              absl::Span<const SweepAxis> axes, Tensor& y) {
  if (x.size() == 0 || y.size() == 0) return;
  const SweepSizes sizes(axes);
  const int64_t depth = w.dim(0) / groups;
  const int64_t filters = w.dim(1);
  const Tensor grouped = w.Reshaped({groups, depth, filters * sizes.taps});
  const Tensor weights =
      Prepared("channels last", {grouped}, [&] { return ToRows(grouped, {false, true, false}); });
  const int element = SizeOf(x.dtype());
  std::byte* const out = y.MutableElements<std::byte>().data();
  ParallelFor(y.dim(0) * y.dim(1), sizes.out * sizes.taps * CeilDiv(depth, 8),
              [&](int64_t begin, int64_t end) {
                Spreader spreader(weights, axes);
                for (int64_t channel = begin, count = 0; channel < end; channel += count) {
                  count = std::min(filters - channel % filters, end - channel);
                  spreader.Run(
                      &x.Elements<std::byte>()[channel / filters * depth * sizes.out * element],
                      channel % y.dim(1), count, out + channel * sizes.in * element);
                }
              });
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
