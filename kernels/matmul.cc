#include "kernels/matmul.h"

#include <algorithm>
#include <vector>

#include "kernels/convert.h"
#include "kernels/packed.h"
#include "kernels/parallel.h"

namespace opdiff::kernels {
namespace {

// A packed block of b stays in the second-level cache, and a row of tiles of a in the first.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockBytes = 512;

// With one row of tiles, b is read once, and in place: a few rows at a time, from end to end.
constexpr int64_t kStreamDepth = 8;
constexpr int64_t kStreamBytes = 8192;

// Of b that is packed whole, one tile of columns is multiplied at a time, to this depth.
constexpr int64_t kPanelDepth = 512;

struct Shape {
  DType dtype;
  Packing packing;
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

  // The same for a matrix of PackMatrices.
  void RunPacked(const std::byte* a, int64_t rows, absl::Span<const std::byte> b, int64_t first,
                 int64_t end, std::byte* y) {
    const int64_t step = CeilDiv(s_.k, CeilDiv(s_.k, Tuned(kPanelDepth, 5)));
    const int64_t width = rows == 1 ? end - first : tile_;
    b_rows_ = EvenRows(step, tile_);
    for (; first < end; first += width) {
      for (int64_t top = 0; top < s_.k; top += step) {
        const int64_t depth = std::min(step, s_.k - top);
        const int64_t start = (first * s_.k + top * tile_) * size_;
        TileProduct product = Product(a, rows, top, depth, first, std::min(width, end - first), y);
        product.b = &b[start];
        product.b_pitch = s_.k * tile_;
        product.ahead = b.subspan(start + depth * tile_ * size_, step * tile_ * size_);
        MultiplyTiles(product);
      }
    }
  }

 private:
  // The caller fills in `b` and `b_pitch`.
  TileProduct Product(const std::byte* a, int64_t rows, int64_t top, int64_t depth, int64_t first,
                      int64_t columns, std::byte* y) const {
    return {.dtype = s_.dtype,
            .packing = s_.packing,
            .rows = rows,
            .columns = columns,
            .a = a + top * size_,
            .a_pitch = s_.k,
            .b_rows = absl::MakeSpan(b_rows_).first(depth),
            .y = y + first * size_,
            .y_pitch = s_.n,
            .add = top > 0};
  }

  void Block(const std::byte* a, int64_t rows, const std::byte* b, int64_t first, int64_t columns,
             bool in_place, std::byte* y) {
    const int64_t step = std::min(s_.k, Tuned(in_place ? kStreamDepth : kBlockDepth, 5));
    b_rows_ = EvenRows(step, in_place ? s_.n : tile_);
    for (int64_t top = 0; top < s_.k; top += step) {
      const int64_t depth = std::min(step, s_.k - top);
      const std::byte* corner =
          b + (s_.b_transposed ? first * s_.k + top : top * s_.n + first) * size_;
      TileProduct product = Product(a, rows, top, depth, first, columns, y);
      product.b = in_place ? corner : Pack(corner, depth, columns);
      product.b_pitch = in_place ? tile_ : depth * tile_;
      MultiplyTiles(product);
    }
  }

  const std::byte* Pack(const std::byte* corner, int64_t depth, int64_t columns) {
    const int64_t count = depth * CeilDiv(columns, tile_) * tile_;
    if (packed_.size() < count) packed_ = Tensor::Unwritten({s_.dtype, {count}});
    std::byte* to = packed_.MutableElements<std::byte>().data();
    PackBlock(s_.dtype, corner, s_.b_transposed ? s_.k : s_.n, s_.b_transposed, depth, columns, to);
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

}  // namespace

Tensor MatMulWords(const Tensor& a, const Tensor& b, Packing packing, bool b_transposed) {
  const int rank = std::max(a.rank(), b.rank());
  const Dims left = Extended(a, rank);
  const Dims right = Extended(b, rank);
  Shape s{a.dtype(),      packing,     b_transposed,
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
  const bool packed = WorthPacking(b, s.n);
  const Tensor source = packed ? PackMatrices(b, b_transposed) : b;
  const size_t matrix_bytes = source.bytes().size() / (b.size() / (s.k * s.n));
  std::byte* out = y.MutableElements<std::byte>().data();
  ParallelFor(matrices * column_parts * row_parts, CeilDiv(s.m / row_parts, 8) * s.k * width,
              [&](int64_t begin, int64_t end) {
                Multiplier multiplier(s);
                for (int64_t task = begin; task < end; ++task) {
                  const int64_t matrix = task / (column_parts * row_parts);
                  const int64_t first = task / row_parts % column_parts * width;
                  const int64_t last = std::min(first + width, s.n);
                  const int64_t top = s.m * (task % row_parts) / row_parts;
                  const int64_t rows = s.m * (task % row_parts + 1) / row_parts - top;
                  const std::byte* own_a =
                      &a.Elements<std::byte>()[(SourceMatrix(batch, left, matrix) * s.m + top) *
                                               s.k * size];
                  const auto own_b = source.Elements<std::byte>().subspan(
                      SourceMatrix(batch, right, matrix) * matrix_bytes);
                  std::byte* own_y = out + (matrix * s.m + top) * s.n * size;
                  if (packed) {
                    multiplier.RunPacked(own_a, rows, own_b, first, last, own_y);
                  } else {
                    multiplier.Run(own_a, rows, own_b.data(), first, last, own_y);
                  }
                }
              });
  return y;
}

Tensor MatMul(const Tensor& a, const Tensor& b, bool b_transposed) {
  if (a.dtype() != DType::kBFloat16 || !HasPacking(Packing::kBFloats)) {
    return MatMulWords(Widen(a), Widen(b), Packing::kPlain, b_transposed);
  }
  return MatMulWords(InWords(a, a.rank() - 1, DType::kFloat32),
                     InWords(b, b.rank() - (b_transposed ? 1 : 2), DType::kFloat32),
                     Packing::kBFloats, b_transposed);
}

}  // namespace opdiff::kernels
