#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// The products of a […, M, K] and b […, K, N], whose leading axes broadcast. With `b_transposed`, b
// is […, N, K]. Both have one type of 32 or 64 bits. Integers wrap.
Tensor MatMul(const Tensor& a, const Tensor& b, bool b_transposed = false);

// Likewise for int16, with sums in int32. Operands that are moved in are freed once rearranged.
Tensor MatMulShorts(Tensor a, Tensor b);

}  // namespace opdiff::kernels
