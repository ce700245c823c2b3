// Padding and cropping.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace opdiff::kernels {

enum class Border : uint8_t { kConstant, kEdge, kReflect, kWrap };

// Gives `x` the dims `padded`, with `leading[axis]` elements added in front, or removed if that is
// negative. It crops first. kConstant adds the one element of `constant`; for the other borders,
// an axis that grows must keep an element.
Tensor Pad(const Tensor& x, const Dims& leading, const Dims& padded, Border border,
           const Tensor& constant);

}  // namespace opdiff::kernels
