#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

// Adds the convolution of x [N, C, …] with w [M, C / groups, …], and the bias [M] unless it is
// null, to y [N, M, …]. All are float32, or all float64. Padding is skipped, not multiplied.
void AddConvolution(const Tensor& x, const Tensor& w, const Tensor* bias, int64_t groups,
                    absl::Span<const SweepAxis> axes, Tensor& y);

}  // namespace opdiff::kernels
