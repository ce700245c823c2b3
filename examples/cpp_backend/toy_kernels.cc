// Compiled with coverage counters. One kernel has a planted bug.
#include "toy_kernels.h"

#include <algorithm>
#include <cmath>

namespace toy {

void Abs(const float* x, float* y, size_t n) {
  for (size_t i = 0; i < n; ++i) y[i] = std::abs(x[i]);
}

void Neg(const float* x, float* y, size_t n) {
  for (size_t i = 0; i < n; ++i) y[i] = -x[i];
}

// Works as vector code does: whole blocks, and then the elements that are left.
void Relu(const float* x, float* y, size_t n) {
  constexpr size_t kLanes = 8;
  size_t i = 0;
  for (; i + kLanes <= n; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) y[i + lane] = std::max(x[i + lane], 0.0f);
  }
  // The planted bug: after a block, one element is skipped.
  if (i > 0) ++i;
  for (; i < n; ++i) y[i] = std::max(x[i], 0.0f);
}

}  // namespace toy
