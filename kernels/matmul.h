#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// The products of a […, M, K] and b […, K, N], whose leading axes broadcast. Both have one type of
// 32 or 64 bits. Integers wrap.
Tensor MatMul(const Tensor& a, const Tensor& b);

}  // namespace opdiff::kernels
