#pragma once

#include "core/tensor.h"
#include "kernels/tiles.h"

namespace opdiff::kernels {

// The products of a […, M, K] and b […, K, N], whose leading axes broadcast. With `b_transposed`, b
// is […, N, K]. Both have one type: a 16-bit float, which gives float32, or one of 32 or 64 bits.
// Integers wrap.
Tensor MatMul(const Tensor& a, const Tensor& b, bool b_transposed = false);

// Likewise for operands that InWords has gathered along K.
Tensor MatMulWords(const Tensor& a, const Tensor& b, Packing packing, bool b_transposed = false);

}  // namespace opdiff::kernels
