// Levels are read as 32-bit words, one to a lane, so that unpacking is a shift and a mask. For a
// few rows of a, the lanes run down a column and the weights are never stored. For many, the lanes
// run across columns and write the tiles that the ordinary product multiplies.
#include "kernels/matmul_nbits.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/line_vector.h"
#include "kernels/packed.h"
#include "kernels/parallel.h"
#include "kernels/target.h"
#include "kernels/tiles.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul_nbits.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloat;
constexpr hn::ScalableTag<uint32_t> kWord;
constexpr hn::ScalableTag<uint8_t> kByte;
constexpr int64_t kLanes = hn::MaxLanes(kFloat);

// Up to this many rows, unpacking the weights once for each is faster than storing them.
constexpr int64_t kFewRows = 3;
// The stored weights stay in the second-level cache.
constexpr int64_t kPanelColumns = 64;
constexpr int64_t kPanelDepth = 512;

template <int kBits>
HWY_INLINE Vector<float> LowestLevel(Vector<uint32_t> words) {
  const auto level = hn::And(words, hn::Set(kWord, (1U << kBits) - 1));
  return hn::ConvertTo(kFloat, hn::BitCast(hn::ScalableTag<int32_t>(), level));
}

// The zero points of one column.
template <int kBits>
void ReadZeroPoints(const BlockWeights& w, int64_t column, float* HWY_RESTRICT to) {
  constexpr int64_t kEach = 8 / kBits;
  const int64_t blocks = w.levels.dim(1);
  if (w.zero_points.size() == 0) {
    std::fill_n(to, blocks, 1 << (kBits - 1));
  } else if (w.zero_points.dtype() == DType::kFloat32) {
    std::copy_n(&w.zero_points.Elements<float>()[column * blocks], blocks, to);
  } else {
    // It writes up to three more than there are blocks.
    const int64_t bytes = CeilDiv(blocks, kEach);
    const uint8_t* from = &w.zero_points.Elements<uint8_t>()[column * bytes];
    for (int64_t i = 0; i < bytes; ++i) {
      for (int64_t part = 0; part < kEach; ++part) {
        to[i * kEach + part] = static_cast<float>(from[i] >> (part * kBits) & ((1 << kBits) - 1));
      }
    }
  }
}

// Each row in the order in which levels come out of a vector of words, and padded with zeros.
LineVector<float> InUnpackingOrder(const Tensor& a, int64_t each, int64_t pitch) {
  LineVector<float> rows(a.dim(0) * pitch);
  const float* from = a.Elements<float>().data();
  for (int64_t row = 0; row < a.dim(0); ++row) {
    for (int64_t j = 0, word = 0; j < a.dim(1); ++word) {
      float* to = &rows[row * pitch + word / kLanes * kLanes * each + word % kLanes];
      for (int64_t part = 0; part < each && j < a.dim(1); ++part, ++j) to[part * kLanes] = *from++;
    }
  }
  return rows;
}

// One row of a, in unpacking order, times a column of `words`. A block has 2^`shift` of them.
template <int kBits>
HWY_INLINE float DotColumn(const float* a, const uint8_t* levels, int64_t words, int shift,
                           const float* scales, const float* zeros) {
  constexpr int kEach = 32 / kBits;
  // The block of each lane, counted from that of the first.
  const auto blocks = hn::IndicesFromVec(kFloat, hn::ShiftRightSame(hn::Iota(kWord, 0), shift));
  Vector<float> total = hn::Zero(kFloat);
  const auto add = [&](int64_t first, Vector<uint8_t> bytes) HWY_ATTR {
    const auto of_lanes = [&](const float* of_blocks) HWY_ATTR {
      return hn::TableLookupLanes(hn::LoadU(kFloat, of_blocks + (first >> shift)), blocks);
    };
    const Vector<float> zero = of_lanes(zeros);
    Vector<uint32_t> rest = hn::BitCast(kWord, bytes);
    Vector<float> sum = hn::Zero(kFloat);
    HWY_UNROLL(16)
    for (int part = 0; part < kEach; ++part, rest = hn::ShiftRight<kBits>(rest)) {
      sum = hn::MulAdd(hn::Sub(LowestLevel<kBits>(rest), zero),
                       hn::LoadU(kFloat, a + first * kEach + part * kLanes), sum);
    }
    total = hn::MulAdd(sum, of_lanes(scales), total);
  };
  int64_t first = 0;
  for (; first + kLanes <= words; first += kLanes) add(first, hn::LoadU(kByte, levels + 4 * first));
  if (first < words) add(first, hn::LoadN(kByte, levels + 4 * first, 4 * (words - first)));
  return hn::ReduceSum(kFloat, total);
}

template <int kBits>
void MultiplyFewRows(const Tensor& a, const BlockWeights& w, float* y) {
  constexpr int64_t kEach = 32 / kBits;
  const int64_t n = w.levels.dim(0);
  const int64_t blocks = w.levels.dim(1);
  const int64_t words = CeilDiv(a.dim(1), kEach);
  const int64_t pitch = CeilDiv(words, kLanes) * kLanes * kEach;
  const LineVector<float> rows = InUnpackingOrder(a, kEach, pitch);
  const int shift = std::countr_zero(static_cast<uint64_t>(w.levels.dim(2) / 4));
  ParallelFor(n, a.size() / 4, [&](int64_t begin, int64_t end) HWY_ATTR {
    // A vector may be loaded from any block on.
    LineVector<float> scales(blocks + kLanes);
    LineVector<float> zeros(blocks + kLanes);
    for (int64_t column = begin; column < end; ++column) {
      std::copy_n(&w.scales.Elements<float>()[column * blocks], blocks, scales.begin());
      if (column == begin || w.zero_points.size() > 0)
        ReadZeroPoints<kBits>(w, column, zeros.data());
      const uint8_t* levels = &w.levels.Elements<uint8_t>()[column * blocks * w.levels.dim(2)];
      for (int64_t row = 0; row < a.dim(0); ++row) {
        y[row * n + column] =
            DotColumn<kBits>(&rows[row * pitch], levels, words, shift, scales.data(), zeros.data());
      }
    }
  });
}

// Some columns of the weights, transposed: each array is rows of `width` elements.
template <int kBits>
class Panel {
 public:
  Panel(const BlockWeights& w, int64_t k, int64_t width)
      : w_(w),
        width_(width),
        blocks_(w.levels.dim(1)),
        words_(CeilDiv(k, kEach) * width),
        scales_(blocks_ * width),
        zeros_(blocks_ * width),
        column_zeros_(blocks_ * width + 4) {}

  void Load(int64_t first, int64_t columns) {
    const auto transpose = [&](const void* from, int64_t pitch, int64_t length, void* to) {
      TransposeMatrix(4, columns, length, static_cast<const std::byte*>(from), pitch,
                      static_cast<std::byte*>(to), 4 * width_);
    };
    const int64_t bytes = blocks_ * w_.levels.dim(2);
    transpose(&w_.levels.Elements<uint8_t>()[first * bytes], bytes, std::ssize(words_) / width_,
              words_.data());
    transpose(&w_.scales.Elements<float>()[first * blocks_], 4 * blocks_, blocks_, scales_.data());
    for (int64_t c = 0; c < columns; ++c) {
      ReadZeroPoints<kBits>(w_, first + c, &column_zeros_[c * blocks_]);
    }
    transpose(column_zeros_.data(), 4 * blocks_, blocks_, zeros_.data());
  }

  // Writes `depth` rows of weights from `top` on, for the `tile` columns from `left` on.
  void Unpack(int64_t top, int64_t depth, int64_t left, int64_t tile, float* to) const {
    const int shift = std::countr_zero(static_cast<uint64_t>(w_.levels.dim(2) * 8 / kBits));
    // The rows of one word are in one block, unless each row names its own.
    for (int64_t j = top, rows = 0; j < top + depth; j += rows, to += rows * tile) {
      rows = w_.groups.empty() ? std::min(kEach - j % kEach, top + depth - j) : 1;
      const int64_t block = w_.groups.empty() ? j >> shift : w_.groups[j];
      const uint32_t* words = &words_[j / kEach * width_ + left];
      const float* scales = &scales_[block * width_ + left];
      const float* zeros = &zeros_[block * width_ + left];
      const auto skipped = static_cast<int>(j % kEach * kBits);
      for (int64_t c = 0; c < tile; c += kLanes) {
        const Vector<float> zero = hn::LoadU(kFloat, zeros + c);
        const Vector<float> scale = hn::LoadU(kFloat, scales + c);
        Vector<uint32_t> rest = hn::ShiftRightSame(hn::LoadU(kWord, words + c), skipped);
        for (int64_t r = 0; r < rows; ++r, rest = hn::ShiftRight<kBits>(rest)) {
          hn::StoreU(hn::Mul(hn::Sub(LowestLevel<kBits>(rest), zero), scale), kFloat,
                     to + r * tile + c);
        }
      }
    }
  }

 private:
  static constexpr int64_t kEach = 32 / kBits;

  const BlockWeights& w_;
  const int64_t width_;
  const int64_t blocks_;
  LineVector<uint32_t> words_;
  LineVector<float> scales_;
  LineVector<float> zeros_;
  LineVector<float> column_zeros_;
};

template <int kBits>
void MultiplyManyRows(const Tensor& a, const BlockWeights& w, int64_t tile, float* y) {
  const int64_t k = a.dim(1);
  const int64_t n = w.levels.dim(0);
  const int64_t width = CeilDiv(std::min(Tuned(kPanelColumns, 1), n), tile) * tile;
  const int64_t step = std::min(k, Tuned(kPanelDepth, 5));
  const std::vector<int32_t> b_rows = EvenRows(step, tile);
  ParallelFor(CeilDiv(n, width), CeilDiv(a.dim(0), 8) * k * width,
              [&](int64_t begin, int64_t end) HWY_ATTR {
                Panel<kBits> panel(w, k, width);
                Tensor tiles = Tensor::Unwritten({DType::kFloat32, {step * width}});
                float* const b = tiles.MutableElements<float>().data();
                for (int64_t first = begin * width; first < std::min(end * width, n);
                     first += width) {
                  const int64_t columns = std::min(width, n - first);
                  panel.Load(first, columns);
                  for (int64_t top = 0; top < k; top += step) {
                    const int64_t depth = std::min(step, k - top);
                    for (int64_t left = 0; left < columns; left += tile) {
                      panel.Unpack(top, depth, left, tile, b + left * depth);
                    }
                    MultiplyTiles({.dtype = DType::kFloat32,
                                   .rows = a.dim(0),
                                   .columns = columns,
                                   .a = &a.Elements<std::byte>()[4 * top],
                                   .a_pitch = k,
                                   .b = reinterpret_cast<const std::byte*>(b),
                                   .b_pitch = depth * tile,
                                   .b_rows = absl::MakeSpan(b_rows).first(depth),
                                   .y = reinterpret_cast<std::byte*>(y + first),
                                   .y_pitch = n,
                                   .add = top > 0});
                  }
                }
              });
}

template <int kBits>
void MultiplyAs(const Tensor& a, const BlockWeights& w, float* y) {
  if (a.dim(0) <= Tuned(kFewRows, 1) && w.groups.empty()) return MultiplyFewRows<kBits>(a, w, y);
  MultiplyManyRows<kBits>(a, w, TileColumns(DType::kFloat32), y);
}

void MultiplyBlocks(const Tensor& a, const BlockWeights& w, float* y) {
  (w.bits == 2 ? MultiplyAs<2> : w.bits == 4 ? MultiplyAs<4> : MultiplyAs<8>)(a, w, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {

HWY_EXPORT(MultiplyBlocks);

Tensor MatMulNBits(const Tensor& a, const BlockWeights& weights) {
  const TensorType type{DType::kFloat32, {a.dim(0), weights.levels.dim(0)}};
  if (a.size() == 0 || weights.levels.size() == 0) return Tensor(type);
  Tensor y = Tensor::Unwritten(type);
  OPDIFF_DISPATCH(MultiplyBlocks)(a, weights, y.MutableElements<float>().data());
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
