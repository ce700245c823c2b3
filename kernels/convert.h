// Conversion between float32 and the 16-bit float types, whose kernels compute in float32.
#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// A float16 or bfloat16 tensor as float32. Any other tensor is returned as it is.
Tensor Widen(const Tensor& tensor);

// A float32 tensor as float16 or bfloat16, rounded to nearest even. For any other `dtype` the
// tensor is returned as it is.
Tensor Narrow(const Tensor& tensor, DType dtype);

}  // namespace opdiff::kernels
