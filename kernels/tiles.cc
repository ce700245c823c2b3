#include "kernels/tiles.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/dot_targets.h"
#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/tiles.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// With six rows, the sums, a row of b and one factor fill the 16 or 32 registers.
constexpr int kVectors = HWY_TARGET <= HWY_AVX3 ? 4 : 2;
constexpr int64_t kTileBytes = int64_t{kVectors} * HWY_MAX_BYTES;

constexpr int64_t kLineBytes = 64;

constexpr bool kHasBytes = HWY_TARGET <= HWY_AVX3_DL;
constexpr bool kHasBFloats = HWY_TARGET <= HWY_AVX3_ZEN4;

// One kind of product. With kListed, a is read through TileProduct::a_rows and a_columns.
template <typename Element, Packing kPacking = Packing::kPlain, bool kListed = false>
struct Kind {
  using T = Element;
  static constexpr bool kListsA = kListed;

  template <typename Part>
  static HWY_INLINE Vector<Part> As(Vector<T> v) {
    return hn::BitCast(hn::ScalableTag<Part>(), v);
  }

  static HWY_INLINE Vector<T> AddProduct(Vector<T> a, Vector<T> b, Vector<T> sum) {
    const hn::ScalableTag<T> d;
    const hn::ScalableTag<int32_t> whole;
    if constexpr (kPacking == Packing::kPlain) {
      return hn::MulAdd(a, b, sum);
    } else if constexpr (kPacking == Packing::kBFloats) {
      Vector<T> unused = hn::Zero(d);
      return hn::ReorderWidenMulAccumulate(d, As<hwy::bfloat16_t>(a), As<hwy::bfloat16_t>(b), sum,
                                           unused);
    } else if constexpr (kPacking == Packing::kShorts && !kHasBytes) {
      return hn::Add(
          sum, hn::BitCast(d, hn::WidenMulPairwiseAdd(whole, As<int16_t>(a), As<int16_t>(b))));
    } else if constexpr (kPacking == Packing::kShorts) {
      Vector<int32_t> unused = hn::Zero(whole);
      return hn::BitCast(d, hn::ReorderWidenMulAccumulate(whole, As<int16_t>(a), As<int16_t>(b),
                                                          As<int32_t>(sum), unused));
    } else {
      if constexpr (kPacking == Packing::kSignedByUnsigned) std::swap(a, b);
      return hn::BitCast(
          d, hn::SumOfMulQuadAccumulate(whole, As<uint8_t>(a), As<int8_t>(b), As<int32_t>(sum)));
    }
  }
};

// The sums of kRows rows from `top` on, in kWidth vectors from `left` on. Only with kRagged may the
// last vector pass the last column. Each step of the depth fetches one more line from `ahead` on.
template <typename K, int kRows, int kWidth, bool kRagged>
HWY_NOINLINE void MultiplyTile(const TileProduct& p, int64_t top, int64_t left,
                               const std::byte* ahead, int64_t ahead_step) {
  using T = typename K::T;
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kColumns = kVectors * kLanes;
  const int64_t b_pitch = p.b_pitch;
  const int64_t y_pitch = p.y_pitch;
  const T* b = reinterpret_cast<const T*>(p.b) + left / kColumns * b_pitch + left % kColumns;
  T* y = reinterpret_cast<T*>(p.y) + top * y_pitch + left;
  const size_t last = p.columns - left - (kWidth - 1) * kLanes;
  const T* a[kRows];
  Vector<T> sums[kRows][kWidth];
  HWY_UNROLL(kTileRows)
  for (int r = 0; r < kRows; ++r) {
    a[r] =
        reinterpret_cast<const T*>(p.a) + (K::kListsA ? p.a_rows[top + r] : (top + r) * p.a_pitch);
  }
  const auto each_sum = [&](auto f) HWY_ATTR __attribute__((always_inline)) {
    HWY_UNROLL(kTileRows)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(8)
      for (int v = 0; v < kWidth; ++v)
        f(sums[r][v], r, y + r * y_pitch + v * kLanes, kRagged && v == kWidth - 1);
    }
  };
  if (p.add) {
    each_sum([&](Vector<T>& sum, int, T* at, bool ragged)
                 HWY_ATTR { sum = ragged ? hn::LoadN(d, at, last) : hn::LoadU(d, at); });
  } else if (const T* starts = reinterpret_cast<const T*>(p.starts)) {
    each_sum([&](Vector<T>& sum, int r, T*, bool) HWY_ATTR { sum = hn::Set(d, starts[top + r]); });
  } else {
    each_sum([&](Vector<T>& sum, int, T*, bool) HWY_ATTR { sum = hn::Zero(d); });
  }
  const absl::Span<const int32_t> b_rows = p.b_rows;
  const int32_t* const a_columns = p.a_columns;
  HWY_UNROLL(1)
  for (size_t j = 0; j < b_rows.size(); ++j, ahead += ahead_step) {
    __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
    Vector<T> row[kWidth];
    HWY_UNROLL(8)
    for (int v = 0; v < kWidth; ++v)
      row[v] = hn::LoadU(d, b + b_rows[j] + v / kVectors * b_pitch + v % kVectors * kLanes);
    const int64_t column = K::kListsA ? a_columns[j] : static_cast<int64_t>(j);
    HWY_UNROLL(kTileRows)
    for (int r = 0; r < kRows; ++r) {
      const Vector<T> factor = hn::Set(d, a[r][column]);
      HWY_UNROLL(8)
      for (int v = 0; v < kWidth; ++v) sums[r][v] = K::AddProduct(factor, row[v], sums[r][v]);
    }
  }
  each_sum([&](Vector<T>& sum, int, T* at, bool ragged)
               HWY_ATTR { ragged ? hn::StoreN(sum, d, at, last) : hn::StoreU(sum, d, at); });
}

template <typename K, int kWidth, bool kRagged>
constexpr std::array kByRows = {
    MultiplyTile<K, 1, kWidth, kRagged>, MultiplyTile<K, 2, kWidth, kRagged>,
    MultiplyTile<K, 3, kWidth, kRagged>, MultiplyTile<K, 4, kWidth, kRagged>,
    MultiplyTile<K, 5, kWidth, kRagged>, MultiplyTile<K, 6, kWidth, kRagged>};

template <typename K>
void MultiplyAs(const TileProduct& p) {
  constexpr int64_t kLanes = HWY_MAX_BYTES / sizeof(typename K::T);
  constexpr int64_t kColumns = kVectors * kLanes;
  const int64_t row_tiles = (p.rows + kTileRows - 1) / kTileRows;
  // The fetching is spread evenly over all the steps.
  const int64_t depth = std::ssize(p.b_rows);
  const int64_t steps = row_tiles * ((p.columns + kColumns - 1) / kColumns) * depth;
  const int64_t step = p.ahead.empty() ? 0 : std::min<int64_t>(p.ahead.size() / steps, kLineBytes);
  const std::byte* ahead = p.ahead.empty() ? p.a : p.ahead.data();
  // Tiles of equal height, since a last one of few rows would leave the multipliers waiting.
  for (int64_t top = 0, remaining = row_tiles; remaining > 0; --remaining) {
    const int64_t rows = (p.rows - top) / remaining;
    int64_t left = 0;
    // A single row takes eight vectors, for enough independent sums.
    for (; rows == 1 && left + 8 * kLanes <= p.columns; left += 8 * kLanes)
      MultiplyTile<K, 1, 8, false>(p, top, left, ahead, 0);
    for (; left + kColumns <= p.columns; left += kColumns, ahead += step * depth)
      kByRows<K, kVectors, false>[rows - 1](p, top, left, ahead, step);
    if constexpr (sizeof(typename K::T) == 4) {
      for (; left + kLanes < p.columns; left += 2 * kLanes)
        kByRows<K, 2, true>[rows - 1](p, top, left, ahead, 0);
    }
    for (; left < p.columns; left += kLanes) kByRows<K, 1, true>[rows - 1](p, top, left, ahead, 0);
    top += rows;
  }
}

// Dispatch never chooses a target with dot products for this.
void MultiplyPlain([[maybe_unused]] const TileProduct& p) {
#if HWY_TARGET >= HWY_AVX3
  if (p.a_rows != nullptr) return MultiplyAs<Kind<float, Packing::kPlain, true>>(p);
  if (p.dtype == DType::kFloat32) return MultiplyAs<Kind<float>>(p);
  if (p.dtype == DType::kFloat64) return MultiplyAs<Kind<double>>(p);
  (SizeOf(p.dtype) == 4 ? MultiplyAs<Kind<uint32_t>> : MultiplyAs<Kind<uint64_t>>)(p);
#endif
}

void MultiplyPacked(const TileProduct& p) {
  using enum Packing;
#if HWY_TARGET <= HWY_AVX3_ZEN4
  if (p.packing == kBFloats) return MultiplyAs<Kind<float, kBFloats>>(p);
#endif
#if HWY_TARGET <= HWY_AVX3_DL
  if (p.packing == kUnsignedBySigned) return MultiplyAs<Kind<uint32_t, kUnsignedBySigned>>(p);
  if (p.packing == kSignedByUnsigned) return MultiplyAs<Kind<uint32_t, kSignedByUnsigned>>(p);
#endif
  MultiplyAs<Kind<uint32_t, kShorts>>(p);
}

bool Has(Packing packing) {
  if (packing == Packing::kPlain || packing == Packing::kShorts) return true;
  return packing == Packing::kBFloats ? kHasBFloats : kHasBytes;
}

void Pack(const std::byte* from, int64_t pitch, int64_t depth, int64_t bytes, std::byte* to) {
  for (int64_t j = 0; j < depth; ++j, from += pitch, to += kTileBytes) {
    int64_t first = 0;
    for (; first + kTileBytes <= bytes; first += kTileBytes)
      std::memcpy(to + first * depth, from + first, kTileBytes);
    if (first == bytes) continue;
    std::memset(to + first * depth, 0, kTileBytes);
    std::memcpy(to + first * depth, from + first, bytes - first);
  }
}

int64_t TileBytes() { return kTileBytes; }

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(MultiplyPlain);
HWY_EXPORT(MultiplyPacked);
HWY_EXPORT(Has);
HWY_EXPORT(Pack);
HWY_EXPORT(TileBytes);

int64_t TileColumns(DType dtype) { return OPDIFF_DISPATCH(TileBytes)() / SizeOf(dtype); }

bool HasPacking(Packing packing) {
  return HWY_DISPATCH_TABLE(Has)[CurrentTarget().dot_index](packing);
}

void MultiplyTiles(const TileProduct& product) {
  if (product.packing == Packing::kPlain) return OPDIFF_DISPATCH(MultiplyPlain)(product);
  HWY_DISPATCH_TABLE(MultiplyPacked)[CurrentTarget().dot_index](product);
}

void PackTiles(const std::byte* from, int64_t pitch, int64_t depth, int64_t bytes, std::byte* to) {
  OPDIFF_DISPATCH(Pack)(from, pitch, depth, bytes, to);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
