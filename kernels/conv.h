#pragma once

#include <cstdint>

#include "absl/types/span.h"
#include "core/tensor.h"
#include "kernels/sweep.h"

namespace opdiff::kernels {

// Adds the convolution of x [N, C, …] with w [M, C / groups, …], and the bias [M] unless it is
// null, to y [N, M, …]. All are float32, all float64, or all int32 with no bias. Padding is
// skipped, not multiplied.
void AddConvolution(const Tensor& x, const Tensor& w, const Tensor* bias, int64_t groups,
                    absl::Span<const SweepAxis> axes, Tensor& y);

// Adds the transposed convolution of x [N, C, …] with w [C, M / groups, …], and the bias likewise,
// in float32 or float64. The axes are those of the window that slides over y to give x.
void AddTransposedConvolution(const Tensor& x, const Tensor& w, const Tensor* bias, int64_t groups,
                              absl::Span<const SweepAxis> axes, Tensor& y);

}  // namespace opdiff::kernels
