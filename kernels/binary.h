// Functions of two broadcast operands of one type.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

// Integers wrap, their quotients round toward zero, and a division by zero gives 0. kMax and kMin
// return either operand if one is NaN. kPRelu is a * b where a is negative, and a elsewhere.
enum class Binary : uint8_t { kAdd, kSub, kMul, kDiv, kMax, kMin, kPRelu };

// `a` and `b` broadcast to `dims`.
Tensor Apply(Binary function, const Tensor& a, const Tensor& b, const Dims& dims);

}  // namespace opdiff::kernels
