// NumPy's broadcasting, for references.
#pragma once

#include <cstdint>

#include "absl/types/span.h"

namespace opdiff {

// The element of a tensor of dims `from` that lands on element `i` when it is broadcast to `to`.
inline int64_t BroadcastSource(absl::Span<const int64_t> from, absl::Span<const int64_t> to,
                               int64_t i) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t length = to[to.size() - back];
    if (from[from.size() - back] != 1) {
      source += i % length * stride;
      stride *= length;
    }
    i /= length;
  }
  return source;
}

}  // namespace opdiff
