#include "kernels/transpose.h"

#include <algorithm>
#include <cstring>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

// 16 bytes from each of as many places, `pitch` apart, as the vector has blocks.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const std::byte* from, int64_t pitch) {
  if constexpr (d.MaxBytes() == 16) {
    return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, LoadBlocks(half, from + d.MaxBytes() / 32 * pitch, pitch),
                       LoadBlocks(half, from, pitch));
  }
}

// Squares with 16 bytes in each row, one below the other. Interleaving the halves of one as often
// as its side halves transposes it.
template <typename T, int kSquares>
HWY_INLINE void TransposeSquares(const std::byte* from, int64_t from_pitch, std::byte* to,
                                 int64_t to_pitch) {
  constexpr int kSide = 16 / sizeof(T);
  const hn::FixedTag<T, kSquares * kSide> d;
  hn::Vec<decltype(d)> rows[kSide];
  HWY_UNROLL(16)
  for (int r = 0; r < kSide; ++r)
    rows[r] = LoadBlocks(d, from + r * from_pitch, kSide * from_pitch);
  HWY_UNROLL(4)
  for (int round = 1; round < kSide; round *= 2) {
    hn::Vec<decltype(d)> mixed[kSide];
    HWY_UNROLL(8)
    for (int r = 0; r < kSide / 2; ++r) {
      mixed[2 * r] = hn::InterleaveLower(d, rows[r], rows[r + kSide / 2]);
      mixed[2 * r + 1] = hn::InterleaveUpper(d, rows[r], rows[r + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (int r = 0; r < kSide; ++r) rows[r] = mixed[r];
  }
  HWY_UNROLL(16)
  for (int r = 0; r < kSide; ++r) hn::StoreU(rows[r], d, reinterpret_cast<T*>(to + r * to_pitch));
}

template <typename T>
void TransposeAs(int64_t rows, int64_t columns, const std::byte* from, int64_t from_pitch,
                 std::byte* to, int64_t to_pitch) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int64_t kSide = 16 / kSize;
  if (rows < kSide || columns < kSide) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c)
        std::memcpy(to + c * to_pitch + r * kSize, from + r * from_pitch + c * kSize, kSize);
    }
    return;
  }
  // A band of rows stays in the first-level cache. The last squares overlap those before them.
  constexpr int kSquares = HWY_MAX_BYTES / 16;
  constexpr int64_t kBand = 64;
  for (int64_t band = 0, end = 0; band < rows; band = end) {
    end = rows - band < 2 * kBand ? rows : band + kBand;
    for (int64_t next_c = 0; next_c < columns; next_c += kSide) {
      const int64_t c = std::min(next_c, columns - kSide);
      int64_t r = band;
      for (; r + kSquares * kSide <= end; r += kSquares * kSide) {
        TransposeSquares<T, kSquares>(from + r * from_pitch + c * kSize, from_pitch,
                                      to + c * to_pitch + r * kSize, to_pitch);
      }
      for (; r < end; r += kSide) {
        const int64_t top = std::min(r, rows - kSide);
        TransposeSquares<T, 1>(from + top * from_pitch + c * kSize, from_pitch,
                               to + c * to_pitch + top * kSize, to_pitch);
      }
    }
  }
}

void Transpose(int size, int64_t rows, int64_t columns, const std::byte* from, int64_t from_pitch,
               std::byte* to, int64_t to_pitch) {
  const auto transpose = size == 1   ? TransposeAs<uint8_t>
                         : size == 2 ? TransposeAs<uint16_t>
                         : size == 4 ? TransposeAs<uint32_t>
                                     : TransposeAs<uint64_t>;
  // So many rows are written at once that they stay in the cache from one band to the next.
  constexpr int64_t kStrip = 64;
  for (int64_t c = 0, width = 0; c < columns; c += width) {
    width = columns - c < 2 * kStrip ? columns - c : kStrip;
    transpose(rows, width, from + c * size, from_pitch, to + c * to_pitch, to_pitch);
  }
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(Transpose);

void TransposeMatrix(int size, int64_t rows, int64_t columns, const std::byte* from,
                     int64_t from_pitch, std::byte* to, int64_t to_pitch) {
  OPDIFF_DISPATCH(Transpose)(size, rows, columns, from, from_pitch, to, to_pitch);
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
