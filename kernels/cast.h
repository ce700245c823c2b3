#pragma once

#include "core/tensor.h"

namespace opdiff::kernels {

// Converts between any two types. Floats round to nearest even, the 16-bit ones by way of float32.
// An integer wraps. A float truncates to an integer, which is unspecified if it is out of range.
Tensor Cast(const Tensor& x, DType to);

void CastElements(DType from, const std::byte* in, DType to, std::byte* out, size_t count);

}  // namespace opdiff::kernels
