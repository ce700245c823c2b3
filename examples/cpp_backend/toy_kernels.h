// The toy runtime's kernels. Each reads `n` elements of `x` and writes those of `y`.
#pragma once

#include <cstddef>

namespace toy {

void Abs(const float* x, float* y, size_t n);
void Neg(const float* x, float* y, size_t n);
void Relu(const float* x, float* y, size_t n);

}  // namespace toy
