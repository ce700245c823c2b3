#include "kernels/pad.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "kernels/fill.h"
#include "kernels/gather.h"
#include "kernels/strided_copy.h"

namespace opdiff::kernels {
namespace {

// Appends the `count` rows met on walking outward from row `from`, whose first step is `step`.
void Walk(Border border, int32_t length, int32_t from, int32_t step, int64_t count,
          std::vector<int32_t>& rows) {
  for (int64_t i = 0; i < count; ++i) {
    if (from + step >= 0 && from + step < length) {
      from += step;
    } else if (border == Border::kWrap) {
      from = length - 1 - from;
    } else if (border == Border::kReflect && length > 1) {
      step = -step;
      from += step;
    }
    rows.push_back(from);
  }
}

Tensor ExtendAxis(const Tensor& x, int axis, int64_t leading, int64_t padded, Border border) {
  const auto length = static_cast<int32_t>(x.dim(axis));
  std::vector<int32_t> rows;
  Walk(border, length, 0, -1, leading, rows);
  std::ranges::reverse(rows);
  for (int32_t row = 0; row < length; ++row) rows.push_back(row);
  Walk(border, length, length - 1, 1, padded - leading - length, rows);

  Dims dims = x.dims();
  dims[axis] = padded;
  Tensor y(x.dtype(), dims);
  GatherRows(x.Elements<std::byte>(), length, DenseLayout(dims).strides[axis] * SizeOf(x.dtype()),
             rows, y.MutableElements<std::byte>());
  return y;
}

}  // namespace

Tensor Pad(const Tensor& x, const Dims& leading, const Dims& padded, Border border,
           const Tensor& constant) {
  Dims added(x.rank());
  Dims kept(x.rank());
  Layout source = DenseLayout(x.dims());
  for (int axis = 0; axis < x.rank(); ++axis) {
    added[axis] = std::max<int64_t>(leading[axis], 0);
    const int64_t removed = added[axis] - leading[axis];
    kept[axis] = std::min(x.dim(axis) - removed, padded[axis] - added[axis]);
    source.offset += removed * source.strides[axis];
  }

  if (border == Border::kConstant || ElementCount(padded) == 0) {
    Tensor y(x.dtype(), padded);
    Fill(constant.bytes(), y.MutableElements<std::byte>());
    Layout target = DenseLayout(padded);
    for (int axis = 0; axis < x.rank(); ++axis) target.offset += added[axis] * target.strides[axis];
    StridedCopy(kept, x, source, y, target);
    return y;
  }

  Tensor y(x.dtype(), kept);
  StridedCopy(kept, x, source, y, DenseLayout(kept));
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (padded[axis] > kept[axis]) y = ExtendAxis(y, axis, added[axis], padded[axis], border);
  }
  return y;
}

}  // namespace opdiff::kernels
