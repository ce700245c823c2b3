#include "kernels/pick.h"

#include <algorithm>
#include <utility>

#include "kernels/gather.h"
#include "kernels/parallel.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pick.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// An axis before the last that has picks. Strides are in bytes.
struct Level {
  int64_t count;
  // Null to take each slice once.
  const int32_t* picks;
  int64_t from_stride;
  int64_t to_stride;
};

// Picks along a row with one load and one shuffle for each vector, if the picks lie that close
// together.
template <typename T>
class RowShuffle {
 public:
  // An element is so many lanes.
  RowShuffle(absl::Span<const int32_t> picks, int64_t length, int64_t lanes)
      : count_(std::ssize(picks) * lanes) {
    if (count_ < kLanes || length * lanes < kLanes) return;
    for (int64_t next = 0; next < count_; next += kLanes) {
      int64_t sources[kLanes];
      for (int64_t i = 0, lane = std::min(next, count_ - kLanes); i < kLanes; ++i, ++lane)
        sources[i] = picks[lane / lanes] * lanes + lane % lanes;
      const auto [least, most] = std::ranges::minmax(sources);
      if (most - least >= kLanes) return;
      starts_.push_back(static_cast<int32_t>(std::min(least, length * lanes - kLanes)));
      for (const int64_t source : sources)
        indices_.push_back(static_cast<T>(source - starts_.back()));
    }
    usable_ = true;
  }

  bool usable() const { return usable_; }

  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    const D d;
    const int32_t* start = starts_.data();
    const T* indices = indices_.data();
    const auto shuffle = [&](int64_t i) HWY_ATTR {
      const auto window = hn::LoadU(d, reinterpret_cast<const T*>(from) + *start++);
      const auto order =
          hn::IndicesFromVec(d, hn::LoadU(d, std::exchange(indices, indices + kLanes)));
      hn::StoreU(hn::TableLookupLanes(window, order), d, reinterpret_cast<T*>(to) + i);
    };
    const int64_t last = count_ - kLanes;
    for (int64_t i = 0; i < last; i += kLanes) shuffle(i);
    shuffle(last);
  }

 private:
  // Bytes are shuffled cheaply only within 128 bits.
  using D = hn::CappedTag<T, 16>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  const int64_t count_;
  std::vector<int32_t> starts_;
  std::vector<T> indices_;
  bool usable_ = false;
};

bool Doubles(absl::Span<const int32_t> picks, int64_t length) {
  for (int64_t i = 0; i < std::ssize(picks); ++i) {
    if (picks[i] != i / 2) return false;
  }
  return std::ssize(picks) == 2 * length;
}

// The usual upsampling needs no table: each word of `rows` rows becomes a square of four.
void DoubleRows(const std::byte* from, int64_t rows, int64_t length, std::byte* to) {
  const hn::ScalableTag<uint32_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto* in = reinterpret_cast<const uint32_t*>(from);
  auto* out = reinterpret_cast<uint32_t*>(to);
  for (int64_t row = 0; row < rows; ++row, in += length, out += 4 * length) {
    for (int64_t next = 0; next < length; next += kLanes) {
      const int64_t i = std::min(next, length - kLanes);
      const auto words = hn::LoadU(d, in + i);
      hn::StoreInterleaved2(words, words, d, out + 2 * i);
      hn::StoreInterleaved2(words, words, d, out + 2 * (length + i));
    }
  }
}

template <typename Row>
void Walk(absl::Span<const Level> levels, int64_t begin, int64_t end, const std::byte* from,
          std::byte* to, const Row& row) {
  const Level level = levels[0];
  for (int64_t i = begin; i < end; ++i) {
    std::byte* slice = to + i * level.to_stride;
    const std::byte* source =
        from + (level.picks == nullptr ? i : level.picks[i]) * level.from_stride;
    if (level.picks != nullptr && i > begin && level.picks[i] == level.picks[i - 1]) {
      CopyBytes(slice - level.to_stride, level.to_stride, slice);
    } else if (levels.size() == 1) {
      row(source, slice);
    } else {
      Walk(levels.subspan(1), 0, levels[1].count, source, slice, row);
    }
  }
}

void PickInto(const Tensor& x, const Picks& picks, int last, Tensor& y) {
  const int64_t unit = ElementCount(absl::MakeSpan(x.dims()).subspan(last + 1)) * SizeOf(x.dtype());
  // Then the last two axes are walked as one row.
  const bool doubles =
      unit == 4 && last > 0 && x.dim(last) >= hn::Lanes(hn::ScalableTag<uint32_t>()) &&
      Doubles(picks[last], x.dim(last)) && Doubles(picks[last - 1], x.dim(last - 1));
  const int first = doubles ? last - 1 : last;
  const int64_t from_row = (doubles ? x.dim(first) : 1) * x.dim(last) * unit;
  const int64_t to_row = (doubles ? y.dim(first) : 1) * y.dim(last) * unit;
  std::vector<Level> levels;
  for (int64_t axis = first, from = from_row, to = to_row; axis-- > 0;
       from *= x.dim(axis), to *= y.dim(axis)) {
    if (picks[axis].empty() && !levels.empty() && levels[0].picks == nullptr) {
      levels[0].count *= y.dim(axis);
    } else if (x.dim(axis) > 1 || y.dim(axis) > 1) {
      levels.insert(levels.begin(),
                    {y.dim(axis), picks[axis].empty() ? nullptr : picks[axis].data(), from, to});
    }
  }
  if (levels.empty()) levels.push_back({1, nullptr, from_row, to_row});
  std::byte* out = y.MutableElements<std::byte>().data();
  const auto run = [&](const auto& row) HWY_ATTR {
    ParallelFor(levels[0].count, levels[0].to_stride / 4, [&](int64_t begin, int64_t end) HWY_ATTR {
      Walk(levels, begin, end, x.Elements<std::byte>().data(), out, row);
    });
  };
  if (doubles) {
    return run([&](const std::byte* from, std::byte* to) {
      DoubleRows(from, x.dim(first), x.dim(last), to);
    });
  }
  if (unit == 4 || unit == 8) {
    if (const RowShuffle<uint32_t> words(picks[last], x.dim(last), unit / 4); words.usable())
      return run(words);
  } else if (unit < 4) {
    if (const RowShuffle<uint8_t> bytes(picks[last], x.dim(last), unit); bytes.usable())
      return run(bytes);
  }
  run([&](const std::byte* from, std::byte* to) {
    GatherRows({from, static_cast<size_t>(from_row)}, x.dim(last), unit, picks[last],
               {to, static_cast<size_t>(to_row)});
  });
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(PickInto);

Tensor Pick(const Tensor& x, const Picks& picks) {
  Dims dims = x.dims();
  int last = -1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!picks[axis].empty()) dims[last = axis] = std::ssize(picks[axis]);
  }
  if (last < 0) return x;
  Tensor y = Tensor::Unwritten({x.dtype(), dims});
  OPDIFF_DISPATCH(PickInto)(x, picks, last, y);
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
