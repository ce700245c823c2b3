// The axes that a node names, as kernels take them.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/call.h"

namespace opdiff {

// A valid axis of `x`, counted from the front.
inline int FromFront(int64_t axis, const Tensor& x) {
  return static_cast<int>((axis + x.rank()) % x.rank());
}

// Likewise for the node's `axis` parameter.
inline int AxisOf(const Call& call, const Tensor& x) { return FromFront(call.Int("axis"), x); }

// Marks that axis of the first input for kernels::ToRows, and with `onward` every later one too.
inline std::vector<bool> MarkAxis(const Call& call, bool onward = false) {
  const int rank = call.Input(0).rank();
  const int first = AxisOf(call, call.Input(0));
  std::vector<bool> along(rank);
  for (int axis = 0; axis < rank; ++axis) along[axis] = onward ? axis >= first : axis == first;
  return along;
}

}  // namespace opdiff
