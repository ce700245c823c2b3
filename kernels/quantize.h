// Linear quantization. The scale and the zero point broadcast to the dims of `x`.
#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// saturate(round(x / scale) + zero_point), with ties to even, in the type of the zero point.
// Divides in the float type `precision`. The result for NaN is unspecified.
Tensor Quantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType precision);

// (x - zero_point) * scale, computed in float32, as the float type `to`.
Tensor Dequantize(const Tensor& x, const Tensor& scale, const Tensor& zero_point, DType to);

}  // namespace opdiff::kernels
