#include "kernels/packed.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/parallel.h"
#include "kernels/prepared.h"
#include "kernels/target.h"
#include "kernels/tiles.h"
#include "kernels/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/packed.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

template <typename T>
void InterleaveAs(const std::byte* from, int64_t rows, int64_t length, uint32_t* to) {
  const hn::ScalableTag<uint32_t> d;
  const hn::Rebind<T, decltype(d)> parts;
  ForEachVector(d, length, [=](size_t i, auto lanes) HWY_ATTR {
    Vector<uint32_t> words = hn::Zero(d);
    for (int64_t r = rows; r-- > 0;) {
      const auto part = lanes.Load(parts, reinterpret_cast<const T*>(from) + r * length + i);
      words = hn::Or(hn::ShiftLeft<8 * sizeof(T)>(words), hn::PromoteTo(d, part));
    }
    lanes.Store(words, d, to + i);
  });
}

// Up to a word's worth of rows, whose elements have `size` bytes.
void Interleave(int size, const std::byte* from, int64_t rows, int64_t length, uint32_t* to) {
  (size == 1 ? InterleaveAs<uint8_t> : InterleaveAs<uint16_t>)(from, rows, length, to);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

HWY_EXPORT(Interleave);

Tensor CopyToWords(const Tensor& x, int axis, const TensorType& type) {
  Tensor y = Tensor::Unwritten(type);
  if (y.size() == 0) return y;
  const int size = SizeOf(x.dtype());
  const int64_t length = x.dim(axis);
  const int64_t words = y.dim(axis);
  const int64_t inner = ElementCount(absl::MakeSpan(x.dims()).subspan(axis + 1));
  uint32_t* const out = y.MutableElements<uint32_t>().data();
  const std::byte* const in = x.Elements<std::byte>().data();
  if (inner == 1) {
    ParallelFor(y.size() / words, words, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        out[(row + 1) * words - 1] = 0;
        std::memcpy(out + row * words, in + row * length * size, length * size);
      }
    });
    return y;
  }
  ParallelFor(y.size() / inner, inner, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t j = row % words * (4 / size);
      OPDIFF_DISPATCH(Interleave)(size, in + (row / words * length + j) * inner * size,
                                  std::min<int64_t>(4 / size, length - j), inner,
                                  out + row * inner);
    }
  });
  return y;
}

}  // namespace

Tensor InWords(const Tensor& x, int axis, DType word) {
  const int64_t bytes = x.dim(axis) * SizeOf(x.dtype());
  TensorType type{word, x.dims()};
  type.dims[axis] = CeilDiv(bytes, 4);
  auto* const data = const_cast<std::byte*>(x.Elements<std::byte>().data());
  if (axis + 1 == x.rank() && bytes % 4 == 0 && reinterpret_cast<uintptr_t>(data) % 4 == 0) {
    return Tensor::Over(type, {std::make_shared<Tensor>(x), data});
  }
  return Prepared(absl::StrCat(Name(word), " words along ", axis), {x},
                  [&] { return CopyToWords(x, axis, type); });
}

void PackBlock(DType dtype, const std::byte* from, int64_t pitch, bool transposed, int64_t depth,
               int64_t columns, std::byte* to) {
  const int size = SizeOf(dtype);
  if (!transposed) return PackTiles(from, pitch * size, depth, columns * size, to);
  const int64_t tile = TileColumns(dtype);
  for (int64_t c = 0; c < columns; c += tile, to += depth * tile * size) {
    if (columns - c < tile) std::memset(to, 0, depth * tile * size);
    TransposeMatrix(size, std::min(tile, columns - c), depth, from + c * pitch * size, pitch * size,
                    to, tile * size);
  }
}

Tensor PackMatrices(const Tensor& b, bool transposed) {
  return Prepared(transposed ? "transposed tiles" : "tiles", {b}, [&] {
    const int64_t k = b.dim(b.rank() - (transposed ? 1 : 2));
    const int64_t n = b.dim(b.rank() - (transposed ? 2 : 1));
    const int64_t tile = TileColumns(b.dtype());
    const int64_t tiles = CeilDiv(n, tile);
    const int size = SizeOf(b.dtype());
    Tensor packed = Tensor::Unwritten({b.dtype(), {b.size() / (k * n), tiles, k, tile}});
    std::byte* const to = packed.MutableElements<std::byte>().data();
    ParallelFor(packed.dim(0) * tiles, k * tile, [&](int64_t begin, int64_t end) {
      for (int64_t t = begin; t < end; ++t) {
        const int64_t first = t % tiles * tile;
        const int64_t start = t / tiles * k * n + first * (transposed ? k : 1);
        PackBlock(b.dtype(), &b.Elements<std::byte>()[start * size], transposed ? k : n, transposed,
                  k, std::min(tile, n - first), to + t * k * tile * size);
      }
    });
    return packed;
  });
}

bool WorthPacking(const Tensor& b, int64_t columns) {
  return IsConstant(b) && b.size() <= 1 << 26 &&
         (2 * columns >= TileColumns(b.dtype()) || b.size() < Tuned(0, 4096));
}

std::vector<int32_t> EvenRows(int64_t count, int64_t pitch) {
  std::vector<int32_t> rows(count);
  for (int64_t j = 0; j < count; ++j) rows[j] = static_cast<int32_t>(j * pitch);
  return rows;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
