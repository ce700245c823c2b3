#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// The softmax of each row of a float matrix, or its logarithm.
Tensor Softmax(const Tensor& rows, bool logarithm);

}  // namespace opdiff::kernels
