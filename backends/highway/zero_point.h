// The operands of quantised integer operators, with their zero points.
#pragma once

#include "kernels/byte_products.h"
#include "ops/call.h"

namespace opdiff {

// The zero point is input `zero`, and may be omitted. A vector of them lies along `axis`.
inline kernels::Bytes WithZeroPoint(const Call& call, const Tensor& levels, size_t zero, int axis) {
  if (!call.HasInput(zero)) return {levels};
  const Tensor& given = call.Input(zero);
  if (given.size() == 1) return {levels, given.Reshaped({})};
  if (given.rank() != 1) return {levels, given};
  Dims dims(levels.rank(), 1);
  dims[axis] = given.size();
  return {levels, given.Reshaped(dims)};
}

}  // namespace opdiff
