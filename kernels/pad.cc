#include "kernels/pad.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "kernels/fill.h"
#include "kernels/pick.h"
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

// Of the `length` rows from `first` on.
std::vector<int32_t> ExtendedRows(int64_t first, int32_t length, int64_t leading, int64_t padded,
                                  Border border) {
  std::vector<int32_t> rows;
  Walk(border, length, 0, -1, leading, rows);
  std::ranges::reverse(rows);
  for (int32_t row = 0; row < length; ++row) rows.push_back(row);
  Walk(border, length, length - 1, 1, padded - leading - length, rows);
  for (int32_t& row : rows) row += static_cast<int32_t>(first);
  return rows;
}

// Fills all of y but the box of `kept` at `added`: a pair of slabs for each axis.
void FillAround(const Tensor& constant, const Dims& added, const Dims& kept, Tensor& y) {
  const Layout repeated{.strides = Dims(y.rank())};
  Layout target = DenseLayout(y.dims());
  Dims extents = y.dims();
  for (int axis = 0; axis < y.rank(); ++axis) {
    extents[axis] = added[axis];
    StridedCopy(extents, constant, repeated, y, target);
    target.offset += added[axis] * target.strides[axis];
    extents[axis] = y.dim(axis) - added[axis] - kept[axis];
    StridedCopy(extents, constant, repeated, y,
                {target.offset + kept[axis] * target.strides[axis], target.strides});
    extents[axis] = kept[axis];
  }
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
    Tensor y = Tensor::Unwritten({x.dtype(), padded});
    if (std::ranges::any_of(kept, [](int64_t length) { return length <= 0; })) {
      Fill(constant.bytes(), y.MutableElements<std::byte>());
      return y;
    }
    Layout target = DenseLayout(padded);
    for (int axis = 0; axis < x.rank(); ++axis) target.offset += added[axis] * target.strides[axis];
    StridedCopy(kept, x, source, y, target);
    FillAround(constant, added, kept, y);
    return y;
  }

  Picks picks(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (leading[axis] == 0 && padded[axis] == x.dim(axis)) continue;
    picks[axis] = ExtendedRows(added[axis] - leading[axis], static_cast<int32_t>(kept[axis]),
                               added[axis], padded[axis], border);
  }
  return Pick(x, picks);
}

}  // namespace opdiff::kernels
