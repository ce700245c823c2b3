// The `axis` parameter of a node, as kernels::ToRows takes it.
#pragma once

#include <vector>

#include "ops/call.h"

namespace opdiff {

// Marks that axis of the first input, and with `onward` every later one too.
inline std::vector<bool> MarkAxis(const Call& call, bool onward = false) {
  const int rank = call.Input(0).rank();
  const int64_t first = (call.Int("axis") + rank) % rank;
  std::vector<bool> along(rank);
  for (int axis = 0; axis < rank; ++axis) along[axis] = onward ? axis >= first : axis == first;
  return along;
}

}  // namespace opdiff
