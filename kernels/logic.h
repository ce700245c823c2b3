// Comparison, selection and operations on bits. Operands broadcast to `dims`.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

enum class Comparison : uint8_t { kEqual, kLess, kLessOrEqual };

// A bool tensor, from operands of one type. Every comparison with NaN is false.
Tensor Apply(Comparison comparison, const Tensor& a, const Tensor& b, const Dims& dims);

// A shift is logical, and takes its amount modulo the width of the type.
enum class Bitwise : uint8_t { kAnd, kOr, kXor, kShiftLeft, kShiftRight };

// The operands are integers or bools of one type.
Tensor Apply(Bitwise function, const Tensor& a, const Tensor& b, const Dims& dims);

// The bits of `a` where the bool `condition` holds, and of `b` elsewhere.
Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b, const Dims& dims);

}  // namespace opdiff::kernels
