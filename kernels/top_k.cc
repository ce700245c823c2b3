#include "kernels/top_k.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/cast.h"
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

// Unsigned integers in the order of the elements, so that one sort serves every type.
std::vector<uint64_t> SortKeys(const Tensor& x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const bool is_signed = kSigned.contains(x.dtype());
  const Tensor wide = Cast(x, IsFloat(x.dtype()) ? DType::kFloat64
                              : is_signed        ? DType::kInt64
                                                 : DType::kUint64);
  std::vector<uint64_t> keys;
  keys.reserve(x.size());
  if (IsFloat(x.dtype())) {
    for (const double value : wide.Elements<double>()) {
      const auto magnitude = std::bit_cast<uint64_t>(std::fabs(value));
      // `value < 0` would miss a subnormal under denormals-are-zero, and rank it above zero.
      const bool negative = std::signbit(value) && !std::isnan(value);
      keys.push_back(negative ? kSign - magnitude : kSign + magnitude);
    }
  } else {
    for (const uint64_t bits : wide.Elements<uint64_t>()) {
      keys.push_back(is_signed ? bits ^ kSign : bits);
    }
  }
  return keys;
}

}  // namespace

void TopK(const Tensor& x, int axis, bool largest, Tensor& values, Tensor& indices) {
  const std::vector<uint64_t> keys = SortKeys(x);
  const int64_t length = x.dim(axis);
  const int64_t k = values.dim(axis);
  const int64_t inner = DenseLayout(x.dims()).strides[axis];
  const absl::Span<int64_t> chosen = indices.MutableElements<int64_t>();
  std::vector<std::pair<uint64_t, int64_t>> row(length);
  for (int64_t from = 0, to = 0; from < x.size(); from += length * inner, to += k * inner) {
    for (int64_t lane = 0; lane < inner; ++lane) {
      for (int64_t i = 0; i < length; ++i) {
        const uint64_t key = keys[from + i * inner + lane];
        row[i] = {largest ? ~key : key, i};
      }
      std::partial_sort(row.begin(), row.begin() + k, row.end());
      for (int64_t i = 0; i < k; ++i) {
        chosen[to + i * inner + lane] = row[i].second;
        values.CopyElement(to + i * inner + lane, x, from + row[i].second * inner + lane);
      }
    }
  }
}

}  // namespace opdiff::kernels
