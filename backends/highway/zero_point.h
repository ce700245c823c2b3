// The operands of quantised integer operators, with their zero points.
#pragma once

#include "kernels/byte_products.h"
#include "ops/call.h"

namespace opdiff {

// One value as a scalar, and a vector along the axis that has `after` axes after it.
inline Tensor Along(const Tensor& parameter, int after) {
  if (parameter.size() == 1) return parameter.Reshaped({});
  if (parameter.rank() > 1) return parameter;
  Dims dims(after + 1, 1);
  dims[0] = parameter.size();
  return parameter.Reshaped(dims);
}

// The zero point is input `zero`, and may be omitted. A vector of them lies along `axis`.
inline kernels::Bytes WithZeroPoint(const Call& call, const Tensor& levels, size_t zero, int axis) {
  if (!call.HasInput(zero)) return {levels};
  return {levels, Along(call.Input(zero), levels.rank() - 1 - axis)};
}

}  // namespace opdiff
