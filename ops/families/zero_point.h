// Operands of the integer products, MatMulInteger and ConvInteger.
#pragma once

#include <vector>

#include "ops/bounded.h"
#include "ops/broadcast.h"

namespace opdiff {

// The elements of `x` as int32, less its zero point. That is null if omitted, and else broadcasts
// to `x` when it is given the dimensions `layout`.
inline std::vector<Integer> LessZeroPoint(const Bounded& x, const Bounded* zero_point,
                                          const Dims& layout) {
  std::vector<Integer> values = x.All<Integer>();
  for (int64_t i = 0; i < x.size(); ++i) {
    values[i].dtype = DType::kInt32;
    if (zero_point == nullptr) continue;
    values[i] = values[i] - zero_point->Get<Integer>(BroadcastSource(layout, x.dims(), i));
  }
  return values;
}

}  // namespace opdiff
