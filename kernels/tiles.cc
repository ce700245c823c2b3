#include "kernels/tiles.h"

#include <algorithm>
#include <array>
#include <cstring>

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

template <bool kPairs, typename V>
HWY_INLINE V AddProduct(V a, V b, V sum) {
  if constexpr (kPairs) {
    const hn::DFromV<V> d;
    const hn::RebindToSigned<decltype(d)> wide;
    const hn::Repartition<int16_t, decltype(d)> halves;
    return hn::Add(sum, hn::BitCast(d, hn::WidenMulPairwiseAdd(wide, hn::BitCast(halves, a),
                                                               hn::BitCast(halves, b))));
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

// One row of whole tiles, kTiles at a time.
template <int kRows, typename T, bool kPairs, int kTiles = 1>
HWY_NOINLINE void MultiplyRows(const TileProduct& p, int64_t top, int64_t tiles, const T* b, T* y,
                               int64_t y_pitch) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kWidth = kTiles * kVectors;
  const T* a = reinterpret_cast<const T*>(p.a) + top * p.a_pitch;
  const T* starts = p.starts == nullptr ? nullptr : reinterpret_cast<const T*>(p.starts) + top;
  const int64_t a_pitch = p.a_pitch;
  const int64_t b_pitch = p.b_pitch;
  const absl::Span<const int32_t> b_rows = p.b_rows;
  const bool add = p.add;
  for (; tiles >= kTiles; tiles -= kTiles, b += kTiles * b_pitch, y += kWidth * kLanes) {
    Vector<T> sums[kRows][kWidth];
    HWY_UNROLL(kTileRows)
    for (int r = 0; r < kRows; ++r) {
      const Vector<T> start = starts == nullptr ? hn::Zero(d) : hn::Set(d, starts[r]);
      HWY_UNROLL(8)
      for (int v = 0; v < kWidth; ++v)
        sums[r][v] = add ? hn::LoadU(d, y + r * y_pitch + v * kLanes) : start;
    }
    HWY_UNROLL(2)
    for (size_t j = 0; j < b_rows.size(); ++j) {
      Vector<T> row[kWidth];
      HWY_UNROLL(8)
      for (int v = 0; v < kWidth; ++v)
        row[v] = hn::LoadU(d, b + b_rows[j] + v / kVectors * b_pitch + v % kVectors * kLanes);
      HWY_UNROLL(kTileRows)
      for (int r = 0; r < kRows; ++r) {
        const Vector<T> factor = hn::Set(d, a[r * a_pitch + j]);
        HWY_UNROLL(8)
        for (int v = 0; v < kWidth; ++v)
          sums[r][v] = AddProduct<kPairs>(factor, row[v], sums[r][v]);
      }
    }
    HWY_UNROLL(kTileRows)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(8)
      for (int v = 0; v < kWidth; ++v) hn::StoreU(sums[r][v], d, y + r * y_pitch + v * kLanes);
    }
  }
  if constexpr (kTiles > 1) MultiplyRows<kRows, T, kPairs>(p, top, tiles, b, y, y_pitch);
}

template <typename T, bool kPairs = false>
void MultiplyAs(const TileProduct& p) {
  constexpr int64_t kColumns = kTileBytes / sizeof(T);
  // A single row takes several tiles, for enough independent sums.
  constexpr std::array kByRows = {MultiplyRows<1, T, kPairs, 8 / kVectors>,
                                  MultiplyRows<2, T, kPairs>,
                                  MultiplyRows<3, T, kPairs>,
                                  MultiplyRows<4, T, kPairs>,
                                  MultiplyRows<5, T, kPairs>,
                                  MultiplyRows<6, T, kPairs>};
  const int64_t whole = p.columns / kColumns;
  const int64_t rest = p.columns % kColumns;
  const T* b = reinterpret_cast<const T*>(p.b);
  // Tiles of equal height, since a last one of few rows would leave the multipliers waiting.
  for (int64_t top = 0, left = (p.rows + kTileRows - 1) / kTileRows; left > 0; --left) {
    const int64_t rows = (p.rows - top) / left;
    T* y = reinterpret_cast<T*>(p.y) + top * p.y_pitch;
    kByRows[rows - 1](p, top, whole, b, y, p.y_pitch);
    if (rest > 0) {
      T tile[kTileRows][kColumns] = {};
      y += whole * kColumns;
      for (int64_t r = 0; r < rows && p.add; ++r) std::copy_n(y + r * p.y_pitch, rest, tile[r]);
      kByRows[rows - 1](p, top, 1, b + whole * p.b_pitch, &tile[0][0], kColumns);
      for (int64_t r = 0; r < rows; ++r) std::copy_n(tile[r], rest, y + r * p.y_pitch);
    }
    top += rows;
  }
}

void Multiply(const TileProduct& p) {
  if (p.dtype == DType::kFloat32) return MultiplyAs<float>(p);
  if (p.dtype == DType::kFloat64) return MultiplyAs<double>(p);
  if (p.pairs) return MultiplyAs<uint32_t, true>(p);
  (SizeOf(p.dtype) == 4 ? MultiplyAs<uint32_t> : MultiplyAs<uint64_t>)(p);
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

HWY_EXPORT(Multiply);
HWY_EXPORT(Pack);
HWY_EXPORT(TileBytes);

int64_t TileColumns(DType dtype) { return OPDIFF_DISPATCH(TileBytes)() / SizeOf(dtype); }

void MultiplyTiles(const TileProduct& product) { OPDIFF_DISPATCH(Multiply)(product); }

void PackTiles(const std::byte* from, int64_t pitch, int64_t depth, int64_t bytes, std::byte* to) {
  OPDIFF_DISPATCH(Pack)(from, pitch, depth, bytes, to);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
