// Remainders and powers, for which there are no vector instructions. Operands broadcast to `dims`.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

// Whose sign a remainder of integers has. That of floats always has the dividend's.
enum class SignOf : uint8_t { kDividend, kDivisor };

// The operands have one type. An integer modulo zero is 0.
Tensor Remainder(const Tensor& a, const Tensor& b, SignOf sign, const Dims& dims);

// In the type of the base. An integer result wraps, is truncated if the exponent is a float, and is
// unspecified if a negative integer exponent makes it a fraction.
Tensor Power(const Tensor& base, const Tensor& exponent, const Dims& dims);

}  // namespace opdiff::kernels
