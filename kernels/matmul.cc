#include "kernels/matmul.h"

#include <algorithm>
#include <vector>

#include "kernels/target.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/matmul.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace opdiff::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// With two vectors a row, the sums, a row of the panel and one factor fit 16 registers.
constexpr int kBlockRows = 4;

// A panel of this many rows of b stays in the first-level cache.
constexpr int64_t kPanelDepth = 128;

// Adds to `columns` of y the product of kRows rows of a and a panel [depth, two vectors]. The rows
// of a are `k` apart, and those of y `n`.
template <int kRows, typename T>
HWY_INLINE void AddBlock(const T* a, int64_t k, const T* panel, int64_t depth, int64_t columns,
                         T* y, int64_t n) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  hn::Vec<decltype(d)> left[kRows];
  hn::Vec<decltype(d)> right[kRows];
  for (int row = 0; row < kRows; ++row) left[row] = right[row] = hn::Zero(d);
  for (int64_t j = 0; j < depth; ++j, panel += 2 * lanes) {
    const auto b_left = hn::LoadU(d, panel);
    const auto b_right = hn::LoadU(d, panel + lanes);
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) {
      const auto factor = hn::Set(d, a[row * k + j]);
      left[row] = hn::MulAdd(factor, b_left, left[row]);
      right[row] = hn::MulAdd(factor, b_right, right[row]);
    }
  }
  for (int row = 0; row < kRows; ++row) {
    HWY_ALIGN T sums[2 * hn::MaxLanes(d)];
    hn::Store(left[row], d, sums);
    hn::Store(right[row], d, sums + lanes);
    for (int64_t column = 0; column < columns; ++column) y[row * n + column] += sums[column];
  }
}

// Matrix `at[2]` of y is the product of matrix `at[0]` of a and matrix `at[1]` of b.
template <typename T>
void Multiply(const Tensor& a, const Tensor& b, const int64_t* at, Tensor& y) {
  const int64_t m = a.dim(a.rank() - 2);
  const int64_t k = a.dims().back();
  const int64_t n = b.dims().back();
  const T* left = a.Elements<T>().data() + at[0] * m * k;
  const T* right = b.Elements<T>().data() + at[1] * k * n;
  T* out = y.MutableElements<T>().data() + at[2] * m * n;
  const auto width = static_cast<int64_t>(2 * hn::Lanes(hn::ScalableTag<T>()));
  std::vector<T> panel(std::min(k, kPanelDepth) * width);
  for (int64_t top = 0; top < k; top += kPanelDepth) {
    const int64_t depth = std::min(kPanelDepth, k - top);
    for (int64_t first = 0; first < n; first += width) {
      const int64_t columns = std::min(width, n - first);
      for (int64_t j = 0; j < depth; ++j) {
        std::copy_n(right + (top + j) * n + first, columns, &panel[j * width]);
      }
      for (int64_t row = 0; row < m;) {
        const T* from = left + row * k + top;
        T* to = out + row * n + first;
        if (row + kBlockRows <= m) {
          AddBlock<kBlockRows>(from, k, panel.data(), depth, columns, to, n);
          row += kBlockRows;
        } else {
          AddBlock<1>(from, k, panel.data(), depth, columns, to, n);
          ++row;
        }
      }
    }
  }
}

void MultiplyMatrix(const Tensor& a, const Tensor& b, const int64_t* at, Tensor& y) {
  if (y.dtype() == DType::kFloat32) return Multiply<float>(a, b, at, y);
  if (y.dtype() == DType::kFloat64) return Multiply<double>(a, b, at, y);
  (SizeOf(y.dtype()) == 4 ? Multiply<uint32_t> : Multiply<uint64_t>)(a, b, at, y);
}

}  // namespace
}  // namespace opdiff::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opdiff::kernels {
namespace {

// The dimensions with ones before them, up to `rank`.
Dims Extended(const Tensor& x, int rank) {
  Dims dims = x.dims();
  dims.insert(dims.begin(), rank - x.rank(), 1);
  return dims;
}

}  // namespace

HWY_EXPORT(MultiplyMatrix);

Tensor MatMul(const Tensor& a, const Tensor& b) {
  const int rank = std::max(a.rank(), b.rank());
  const Dims left = Extended(a, rank);
  const Dims right = Extended(b, rank);
  Dims dims = left;
  dims.back() = right.back();
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (left[axis] == 1) dims[axis] = right[axis];
  }
  Tensor y(a.dtype(), dims);
  if (a.size() == 0 || b.size() == 0) return y;

  // Matrices that share one b are the rows of one taller matrix.
  const int64_t k = left.back();
  if (b.size() == k * right.back()) {
    const int64_t at[] = {0, 0, 0};
    OPDIFF_DISPATCH(MultiplyMatrix)(a.Reshaped({a.size() / k, k}), b, at, y);
    return y;
  }
  const absl::Span<const int64_t> batch(dims.data(), rank - 2);
  for (int64_t matrix = 0; matrix < ElementCount(batch); ++matrix) {
    const Dims position = Coordinates(batch, matrix);
    int64_t at[] = {0, 0, matrix};
    for (int axis = 0; axis < rank - 2; ++axis) {
      at[0] = at[0] * left[axis] + position[axis] % left[axis];
      at[1] = at[1] * right[axis] + position[axis] % right[axis];
    }
    OPDIFF_DISPATCH(MultiplyMatrix)(a, b, at, y);
  }
  return y;
}

}  // namespace opdiff::kernels
#endif  // HWY_ONCE
