#include "kernels/matmul.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/parallel.h"
#include "kernels/tiles.h"
#include "kernels/transpose.h"

namespace opdiff::kernels {
namespace {

// A packed block of b stays in the second-level cache, and a row of tiles of a in the first.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockBytes = 512;

// With one row of tiles, b is read once, and in place: a few rows at a time, from end to end.
constexpr int64_t kStreamDepth = 8;
constexpr int64_t kStreamBytes = 8192;

struct Shape {
  DType dtype;
  bool pairs;
  bool b_transposed;
  int64_t m;
  int64_t k;
  int64_t n;
};

// One thread's share.
class Multiplier {
 public:
  explicit Multiplier(const Shape& shape)
      : s_(shape), size_(SizeOf(shape.dtype)), tile_(TileColumns(shape.dtype)) {}

  // `rows` rows and the columns from `first` to `end`.
  void Run(const std::byte* a, int64_t rows, const std::byte* b, int64_t first, int64_t end,
           std::byte* y) {
    if (rows <= kTileRows && !s_.b_transposed) {
      const int64_t whole = (end - first) / tile_ * tile_;
      if (whole > 0) Block(a, rows, b, first, whole, /*in_place=*/true, y);
      first += whole;
    }
    const int64_t width = std::max(Tuned(kBlockBytes, 0) / size_, tile_);
    for (; first < end; first += width)
      Block(a, rows, b, first, std::min(width, end - first), /*in_place=*/false, y);
  }

 private:
  void Block(const std::byte* a, int64_t rows, const std::byte* b, int64_t first, int64_t columns,
             bool in_place, std::byte* y) {
    const int64_t step = std::min(s_.k, Tuned(in_place ? kStreamDepth : kBlockDepth, 5));
    b_rows_.resize(step);
    for (int64_t j = 0; j < step; ++j)
      b_rows_[j] = static_cast<int32_t>(j * (in_place ? s_.n : tile_));
    for (int64_t top = 0; top < s_.k; top += step) {
      const int64_t depth = std::min(step, s_.k - top);
      MultiplyTiles(
          {.dtype = s_.dtype,
           .pairs = s_.pairs,
           .rows = rows,
           .columns = columns,
           .a = a + top * size_,
           .a_pitch = s_.k,
           .b = in_place ? b + (top * s_.n + first) * size_ : Pack(b, top, depth, first, columns),
           .b_pitch = in_place ? tile_ : depth * tile_,
           .b_rows = absl::MakeSpan(b_rows_).first(depth),
           .y = y + first * size_,
           .y_pitch = s_.n,
           .add = top > 0});
    }
  }

  const std::byte* Pack(const std::byte* b, int64_t top, int64_t depth, int64_t first,
                        int64_t columns) {
    const int64_t count = depth * CeilDiv(columns, tile_) * tile_;
    if (packed_.size() < count) packed_ = Tensor::Unwritten({s_.dtype, {count}});
    std::byte* to = packed_.MutableElements<std::byte>().data();
    if (!s_.b_transposed) {
      PackTiles(b + (top * s_.n + first) * size_, s_.n * size_, depth, columns * size_, to);
      return to;
    }
    for (int64_t c = 0; c < columns; c += tile_) {
      std::byte* tile = to + c * depth * size_;
      if (columns - c < tile_) std::memset(tile, 0, depth * tile_ * size_);
      TransposeMatrix(size_, std::min(tile_, columns - c), depth,
                      b + ((first + c) * s_.k + top) * size_, s_.k * size_, tile, tile_ * size_);
    }
    return to;
  }

  const Shape s_;
  const int size_;
  const int64_t tile_;
  std::vector<int32_t> b_rows_;
  Tensor packed_;
};

// The dimensions with ones before them, up to `rank`.
Dims Extended(const Tensor& x, int rank) {
  Dims dims = x.dims();
  dims.insert(dims.begin(), rank - x.rank(), 1);
  return dims;
}

// The matrix of an operand that goes into one of the result.
int64_t SourceMatrix(absl::Span<const int64_t> batch, const Dims& own, int64_t matrix) {
  int64_t source = 0;
  for (int64_t axis = std::ssize(batch), stride = 1; axis-- > 0;
       matrix /= batch[axis], stride *= own[axis]) {
    source += matrix % batch[axis] % own[axis] * stride;
  }
  return source;
}

Tensor Multiply(const Tensor& a, const Tensor& b, bool b_transposed, bool pairs) {
  const int rank = std::max(a.rank(), b.rank());
  const Dims left = Extended(a, rank);
  const Dims right = Extended(b, rank);
  Shape s{a.dtype(),      pairs,       b_transposed,
          left[rank - 2], left.back(), right[rank - (b_transposed ? 2 : 1)]};
  Dims dims = left;
  dims.back() = s.n;
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (left[axis] == 1) dims[axis] = right[axis];
  }
  if (a.size() == 0 || b.size() == 0) return {a.dtype(), dims};
  Tensor y = Tensor::Unwritten({a.dtype(), dims});

  // Matrices that share one b are the rows of one taller matrix.
  const bool tall = b.size() == s.k * s.n;
  if (tall) s.m = a.size() / s.k;
  const absl::Span<const int64_t> batch(dims.data(), tall ? 0 : rank - 2);
  const int64_t matrices = ElementCount(batch);
  // Threads that share a matrix take columns if they can, since those that take rows each pack all
  // of b.
  const int size = SizeOf(s.dtype);
  const int64_t tile = TileColumns(s.dtype);
  const int64_t shares = matrices >= 4 * int64_t{ThreadCount()} ? 1 : ThreadCount();
  const int64_t row_parts = s.n < Tuned(4, 1) * tile * shares ? std::min(shares, s.m) : 1;
  const int64_t width =
      std::min(CeilDiv(s.n, row_parts > 1 ? tile : tile * shares) * tile, kStreamBytes / size);
  const int64_t column_parts = CeilDiv(s.n, width);
  std::byte* out = y.MutableElements<std::byte>().data();
  ParallelFor(
      matrices * column_parts * row_parts, CeilDiv(s.m / row_parts, 8) * s.k * width,
      [&](int64_t begin, int64_t end) {
        Multiplier multiplier(s);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t matrix = task / (column_parts * row_parts);
          const int64_t first = task / row_parts % column_parts * width;
          const int64_t top = s.m * (task % row_parts) / row_parts;
          multiplier.Run(
              &a.Elements<std::byte>()[(SourceMatrix(batch, left, matrix) * s.m + top) * s.k *
                                       size],
              s.m * (task % row_parts + 1) / row_parts - top,
              &b.Elements<std::byte>()[SourceMatrix(batch, right, matrix) * s.k * s.n * size],
              first, std::min(first + width, s.n), out + (matrix * s.m + top) * s.n * size);
        }
      });
  return y;
}

// An int16 tensor as int32, each of which holds two neighbours along an axis. An odd one out gets
// zero.
Tensor InPairs(const Tensor& x, int axis) {
  Dims dims = x.dims();
  dims[axis] = CeilDiv(dims[axis], 2);
  Tensor y = Tensor::Unwritten({DType::kInt32, dims});
  const int64_t length = x.dim(axis);
  const int64_t inner = ElementCount(absl::MakeSpan(dims).subspan(axis + 1));
  if (y.size() == 0) return y;
  uint32_t* const out = y.MutableElements<uint32_t>().data();
  const uint16_t* const in = x.Elements<uint16_t>().data();
  const int64_t pairs = dims[axis];
  if (inner == 1) {
    ParallelFor(y.size() / pairs, length, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        out[(row + 1) * pairs - 1] = 0;
        std::memcpy(out + row * pairs, in + row * length, length * sizeof *in);
      }
    });
    return y;
  }
  ParallelFor(y.size() / inner, 2 * inner, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t j = row % pairs * 2;
      const uint16_t* low = in + (row / pairs * length + j) * inner;
      uint32_t* to = out + row * inner;
      if (j + 1 == length) {
        std::copy_n(low, inner, to);
      } else {
        for (int64_t i = 0; i < inner; ++i) to[i] = low[i] | uint32_t{low[inner + i]} << 16;
      }
    }
  });
  return y;
}

}  // namespace

Tensor MatMul(const Tensor& a, const Tensor& b, bool b_transposed) {
  return Multiply(a, b, b_transposed, /*pairs=*/false);
}

Tensor MatMulShorts(Tensor a, Tensor b) {
  a = InPairs(a, a.rank() - 1);
  b = InPairs(b, b.rank() - 2);
  return Multiply(a, b, /*b_transposed=*/false, /*pairs=*/true);
}

}  // namespace opdiff::kernels
