// Powers of float32 and narrower floats, in vectors.
#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// The operands are float32 or 16-bit floats, and broadcast to `dims`. The result has the type of
// the base.
Tensor FloatPower(const Tensor& base, const Tensor& exponent, const Dims& dims);

}  // namespace opdiff::kernels
