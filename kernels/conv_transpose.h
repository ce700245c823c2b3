#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

// Adds the transposed convolution of x [N, C, …] with w [C, M / groups, …] to y [N, M, …], in
// float32 or float64. The axes are those of the window that slides over y to give x.
void AddTransposedConvolution(const Tensor& x, const Tensor& w, int64_t groups,
                              absl::Span<const SweepAxis> axes, Tensor& y);

}  // namespace opdiff::kernels
