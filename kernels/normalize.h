// Softmax, and the elementwise stage of the normalisations. All tensors of a call are float32, or
// all are float64.
#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// The softmax of each row of a matrix, or its logarithm.
Tensor Softmax(const Tensor& rows, bool logarithm);

// 1 / sqrt(variance + epsilon)
Tensor InverseDeviation(const Tensor& variance, float epsilon);

// (x - mean) × inverse × scale + bias, where every other operand broadcasts to `x`.
Tensor Normalize(const Tensor& x, const Tensor& mean, const Tensor& inverse, const Tensor& scale,
                 const Tensor& bias);

}  // namespace opdiff::kernels
